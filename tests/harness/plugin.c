/*
 * A SPANK plugin, built against Slurm's own header. On a node, each call adds a line to
 * FOLDER/calls, where FOLDER is its argument. A file FOLDER/CALL makes that call do what it says:
 * fail, crash, hang, talk, fork or settle. The daemon's `init` goes by the name `start`.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include <slurm/spank.h>

const char plugin_name[] = "test", plugin_type[] = "spank";
const unsigned plugin_version = RELEASE, spank_plugin_version = 1;

#ifdef MISSING
void slurm_never_was(void), slurm_nor_this(void);
int slurm_hostlist_count(void *list);
int slurm_spank_local_user_init(spank_t spank, int count, char **words)
{
    slurm_never_was();
    slurm_nor_this();
    return slurm_hostlist_count(NULL);
}
#endif

static char *word;
static pthread_mutex_t *shared_lock;

static int take_word(int value, const char *argument, int is_remote)
{
    word = strdup(argument);
    return 0;
}

struct spank_option spank_options[] = { { "word", "TEXT", "a word", 1, 0, take_word },
                                        SPANK_OPTIONS_TABLE_END };

/* As pyxis does. Each task dies with the lock, and the next must get it all the same. */
static void share_a_lock(const char *call)
{
    pthread_mutexattr_t kind;
    if (strcmp(call, "user_init") == 0) {
        shared_lock = mmap(NULL, sizeof *shared_lock, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        pthread_mutexattr_init(&kind);
        pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
        pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
        pthread_mutex_init(shared_lock, &kind);
    }
    if (strcmp(call, "task_init") == 0 && pthread_mutex_lock(shared_lock))
        pthread_mutex_consistent(shared_lock);
}

static int visit(const char *call, spank_t spank, const char *folder)
{
    char path[1024], order[16] = "", *option = word;
    uint32_t job = 0, step = -1;
    int task = -1, status = -1;
    if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR)
        return 0;
    if (spank_context() == S_CTX_SLURMD && strcmp(call, "init") == 0)
        call = "start";
    if (spank_context() == S_CTX_JOB_SCRIPT)
        spank_option_getopt(spank, spank_options, &option);
    spank_get_item(spank, S_JOB_ID, &job);
    spank_get_item(spank, S_JOB_STEPID, &step);
    spank_get_item(spank, S_TASK_ID, &task);
    spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
    share_a_lock(call);
    if (strcmp(call, "task_init") == 0)
        spank_setenv(spank, "WORD", word ? word : "none", 1);

    snprintf(path, sizeof path, "%s/calls", folder);
    int file = open(path, O_WRONLY | O_APPEND);
    dprintf(file, "%s %u %d %d %d %u/%u %d %s\n", call, job, (int)step, task, status, getuid(),
            geteuid(), getpid(), option ? option : "-");
    close(file);
    snprintf(path, sizeof path, "%s/%s", folder, call);
    if ((file = open(path, O_RDONLY)) < 0)
        return 0;
    if (read(file, order, sizeof order - 1) > 0 && strcmp(order, "crash") == 0)
        *(volatile int *)NULL = 0;
    close(file);
    while (strcmp(order, "hang") == 0)
        pause();
    if (strcmp(order, "talk") == 0)
        slurm_error("%s says \033[31m", call);
    if (strcmp(order, "fork") == 0 && fork() == 0)
        _exit(pause());
    if (strcmp(order, "settle") == 0)
        return unshare(CLONE_NEWNS) || mount("own", "/mnt", "tmpfs", 0, NULL) ||
               spank_setenv(spank, "SETTLED", "yes", 1);
    return strcmp(order, "fail") == 0 ? -1 : 0;
}

#define CALL(name)                                                                                 \
    int slurm_spank_##name(spank_t spank, int count, char **words)                                 \
    {                                                                                              \
        return visit(#name, spank, words[0]);                                                      \
    }
CALL(init)
CALL(init_post_opt)
CALL(user_init)
CALL(task_init_privileged)
CALL(task_post_fork)
CALL(task_init)
CALL(task_exit)
CALL(exit)
CALL(job_prolog)
CALL(job_epilog)
CALL(slurmd_exit)
