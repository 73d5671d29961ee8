#include "stepd/task.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/env.h"
#include "common/file.h"
#include "common/unix_socket.h"
#include "stepd/task_limits.h"
#include "stepd/verdict.h"

#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char FALLBACK_FOLDER[] = "/tmp";

void task_complain(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    char safe[1024];
    dprintf(STDERR_FILENO, "drover: error: %s\n", text_escape(safe, sizeof safe, text));
}

static struct task_spec *own_spec(const struct task *task)
{
    return &task->spec->tasks[task->index];
}

/* Failure is no matter: without a shepherd, the task goes on alone. */
static void report(const struct task *task, struct launch_failed failure, int fd)
{
    struct task_report message = { task->index, failure };
    unix_send(task->reports, &(struct iovec){ &message, sizeof message }, 1, fd);
}

static int join_cgroup(struct task *task, struct err *err)
{
    return cgroup_finish_join(task->spec->accepted.accepted.id, err);
}

/* At once, not at exec: a task that hangs on a file must not keep a dead shepherd's sockets open.
 */
static int drop_descriptors(struct task *task, struct err *err)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return err_set(err, errno, "open /dev/null");
    unsigned low = MIN(task->gate, task->reports), high = MAX(task->gate, task->reports);
    close_range(STDERR_FILENO + 1, low - 1, 0); /* an empty range is an error, and harmless */
    close_range(low + 1, high - 1, 0);
    return close_range(high + 1, ~0U, 0) < 0 ? err_set(err, errno, "close descriptors") : 0;
}

static int shed_protection(UNUSED struct task *task, struct err *err)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    /* Where the host forbids lowering the score, drover had no protection to shed. */
    if (file_write(AT_FDCWD, "/proc/self/oom_score_adj", "0", err) < 0 && err->code != EACCES)
        return -1;
    return 0;
}

static int wait_at_gate(struct task *task, UNUSED struct err *err)
{
    char go;
    if (read(task->gate, &go, 1) != 1)
        raise(SIGKILL);
    close_fd(&task->gate);
    return 0;
}

static int set_priority(struct task *task, struct err *err)
{
    if (task->spec->renice && setpriority(PRIO_PROCESS, 0, task->spec->nice) < 0 && errno != EACCES)
        return err_set(err, errno, "set priority %d", task->spec->nice);
    return 0;
}

static int become_user(struct task *task, struct err *err)
{
    const struct accepted *who = &task->spec->accepted.accepted;
    const struct numbers *groups = &task->spec->groups;
    if (who->uid == (uid_t)-1 || who->gid == (gid_t)-1) /* the calls would read "no change" */
        return err_set(err, EINVAL, "become user -1");
    if (setgroups(groups->count, groups->items) < 0 ||
        setresgid(who->gid, who->gid, who->gid) < 0 || setresuid(who->uid, who->uid, who->uid) < 0)
        return err_set(err, errno, "become user %u, group %u", who->uid, who->gid);
    umask(task->spec->umask);
    return 0;
}

static int open_onto(int target, const char *path, int flags, struct err *err)
{
    AUTO_CLOSE int fd = open(path, flags | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0 || dup2(fd, target) < 0)
        return err_set(err, errno, "open %s", path);
    return 0;
}

static int open_files(struct task *task, struct err *err)
{
    const struct task_spec *files = own_spec(task);
    int writing = O_WRONLY | O_CREAT | O_APPEND | (task->spec->append ? 0 : O_TRUNC);
    /* stderr is first, so that it can tell of trouble with the others. */
    if (open_onto(STDERR_FILENO, files->error, writing, err) < 0)
        return -1;
    report(task, (struct launch_failed){ 0 }, STDERR_FILENO);
    if (strcmp(files->output, files->error) == 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    else if (open_onto(STDOUT_FILENO, files->output, writing, err) < 0)
        return -1;
    return open_onto(STDIN_FILENO, files->input, O_RDONLY, err);
}

static int check_support(struct task *task, struct err *err)
{
    const char *feature = task->spec->refusal;
    return feature ? err_set(err, 0, "this node's drover does not support %s", feature) : 0;
}

static int enter_work_dir(struct task *task, struct err *err)
{
    if (chdir(task->spec->work_dir) == 0)
        return 0;
    task_complain("couldn't chdir to `%s': %m: going to %s instead", task->spec->work_dir,
                  FALLBACK_FOLDER);
    return chdir(FALLBACK_FOLDER) < 0 ? err_set(err, errno, "chdir to %s", FALLBACK_FOLDER) : 0;
}

static int complete_environment(struct task *task, UNUSED struct err *err)
{
    const struct strv *own = &own_spec(task)->env;
    for (size_t i = 0; i < own->count; i++)
        env_put(&task->spec->env, own->items[i]);
    env_set(&task->spec->env, "SLURM_TASK_PID", "%d", getpid());
    return 0;
}

static int make_tmpdir(struct task *task, UNUSED struct err *err)
{
    const char *folder = env_get(&task->spec->env, "TMPDIR");
    if (folder) {
        AUTO_FREE char *inside = xasprintf("%s/.", folder);
        if (mkdir(folder, 0700) == 0 || (errno == EEXIST && access(inside, W_OK | X_OK) == 0))
            return 0;
        task_complain("cannot use TMPDIR %s: %m: setting it to %s", folder, FALLBACK_FOLDER);
    }
    env_set(&task->spec->env, "TMPDIR", "%s", FALLBACK_FOLDER);
    return 0;
}

static int set_limits(struct task *task, struct err *err)
{
    return task_limits_apply(task->spec, err);
}

static int exec_task(struct task *task, struct err *err)
{
    const struct strv *own = &own_spec(task)->argv;
    char **argv = own->count ? own->items : task->spec->argv.items;
    execve(argv[0], argv, task->spec->env.items);
    int error = errno;
    if (error == ENOENT && access(argv[0], F_OK) == 0)
        return err_set(err, error, "execve(): %s: bad interpreter", argv[0]);
    return err_set(err, error, "execve(): %s", argv[0]);
}

static const struct stage {
    const char *name;
    int (*run)(struct task *task, struct err *err);
    enum fault fault;
} stages[] = {
    { "cgroup", join_cgroup, FAULT_NODE }, /* first, so that all the rest can be killed */
    { "descriptors", drop_descriptors, FAULT_NODE },
    { "protection", shed_protection, FAULT_NODE },
    { "gate", wait_at_gate, FAULT_NODE },     /* before anything that a relaunch would repeat */
    { "priority", set_priority, FAULT_NODE }, /* raising it needs root */
    { "user", become_user, FAULT_NODE },
    { STAGE_FILES, open_files, FAULT_USER },  /* as the user, who chose the paths */
    { "support", check_support, FAULT_USER }, /* once the user can read the answer */
    { "workdir", enter_work_dir, FAULT_NODE },
    { "environment", complete_environment, FAULT_USER },
    { "tmpdir", make_tmpdir, FAULT_USER },
    { "limits", set_limits, FAULT_USER }, /* last, so that they bind only the user's program */
    { "exec", exec_task, FAULT_USER },    /* returns only on failure */
};

void task_run(struct task *task)
{
    struct err err;
    const struct stage *stage = stages;
    while (stage->run(task, &err) == 0)
        stage++;

    struct launch_failed failure = { stage->fault, err.code };
    text_copy(failure.stage, sizeof failure.stage, stage->name);
    text_copy(failure.text, sizeof failure.text, err.text);
    report(task, failure, -1);
    task_complain("%s", err.text);
    _exit(stage->run == exec_task ? err.code : EXIT_FAILURE); /* the codes that users know */
}

void task_reopen_stderr(struct task *task)
{
    struct err err;
    int appending = O_WRONLY | O_APPEND | O_NONBLOCK;
    if (drop_descriptors(task, &err) == 0 && become_user(task, &err) == 0 &&
        open_onto(STDERR_FILENO, own_spec(task)->error, appending, &err) == 0)
        report(task, (struct launch_failed){ 0 }, STDERR_FILENO);
    _exit(EXIT_SUCCESS);
}
