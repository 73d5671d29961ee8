/* Task prologs and epilogs, the site's and the user's. They run as the user. */
#include "stepd/task/stages.h"

#include "common/alloc.h"
#include "common/env.h"
#include "common/remove_tree.h"
#include "proto/types.h"
#include "stepd/task/container.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A step's result waits for its epilogs, so even the site's cannot have for ever. */
enum {
    USER_EPILOG_SECONDS = 5,
    SITE_EPILOG_SECONDS = 300,
    CONTAINER_SECONDS = 30,
    EXIT_CANNOT_RUN = 127,
};

/* A prolog's two streams both go to `output`. An epilog has none, and leads a process group. */
static pid_t start_command(struct task *task, char **argv, int output, struct err *err)
{
    pid_t pid;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t files;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (output >= 0) {
        posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    } else {
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    }
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    int error = posix_spawn(&pid, *argv, &files, &attributes, argv, task->spec->env.items);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error ? err_set(err, error, "run %s", *argv) : pid;
}

static char *trimmed(char *text)
{
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t");
}

/* A prolog's output is a list of instructions; any other line means nothing. */
static void obey(struct strv *env, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    char *verb = strsep(&line, " ");
    if (!line)
        return;
    if (strcmp(verb, "print") == 0) {
        dprintf(STDOUT_FILENO, "%s\n", line + strspn(line, " \t"));
    } else if (strcmp(verb, "unset") == 0) {
        env_unset(env, trimmed(line));
    } else if (strcmp(verb, "export") == 0) {
        char *name = strsep(&line, "=");
        if (line)
            env_set(env, trimmed(name), "%s", line);
    }
}

static int call_prolog(struct task *task, char *path, struct err *err)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_set(err, errno, "make a pipe");
    AUTO_FCLOSE FILE *output = fdopen(ends[0], "r");
    env_put(&task->spec->env, "SLURM_SCRIPT_CONTEXT=prolog_task");
    pid_t pid = start_command(task, (char *[]){ path, NULL }, ends[1], err);
    close(ends[1]);
    if (pid < 0)
        return err_wrap(err, "TaskProlog failed");
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, output) > 0;)
        obey(&task->spec->env, line);
    waitpid(pid, &status, 0);
    if (!status)
        return 0;
    task->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    return err_set(err, 0, "TaskProlog failed status=%d (%s)", task->exit_code, path);
}

int task_call_prologs(struct task *task, struct err *err)
{
    for (size_t i = 0; i < task->spec->task_prologs.count; i++)
        if (call_prolog(task, task->spec->task_prologs.items[i], err) < 0)
            return -1;
    return 0;
}

/* Returns the status as the release of stock prints it. */
static int call_epilog(struct task *task, char *path, uint32_t seconds, struct err *err)
{
    bool is_new = task->spec->accepted.accepted.release >= V23_02;
    alarm(seconds + USER_EPILOG_SECONDS); /* should it hang where no kill reaches */
    pid_t pid = start_command(task, (char *[]){ path, NULL }, -1, err);
    if (pid < 0 && is_new) {
        task_complain("execve(%s): %s", path, strerror(err->code));
        return EXIT_CANNOT_RUN;
    }
    if (pid < 0) {
        task_complain("Could not run %s task_epilog [%s]: %s",
                      path == task->spec->user_epilog ? "user" : "slurm", path,
                      err->code == ENOENT || err->code == EACCES ? "access denied"
                                                                 : strerror(err->code));
        return -1;
    }
    int status = -1;
    if (process_await(pid, seconds) < 0 && errno != ETIMEDOUT)
        task_complain("wait for %s: %m", path);
    killpg(pid, SIGKILL); /* and whatever it has left running */
    kill(pid, SIGKILL);   /* it may have left its group */
    waitpid(pid, &status, 0);
    return is_new && WIFEXITED(status) ? WEXITSTATUS(status) : status;
}

/* Another user may have made a folder of that name, if the task never did. */
static void remove_container(struct task *task, struct err *err)
{
    AUTO_FREE char *folder = container_folder(task);
    AUTO_FREE char *script = xasprintf("%s/" CONTAINER_CLEAN_UP, folder);
    struct stat status;
    if (lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != getuid())
        return;
    alarm(CONTAINER_SECONDS + USER_EPILOG_SECONDS);
    pid_t pid = start_command(task, (char *[]){ "/bin/sh", script, NULL }, -1, err);
    if (pid > 0) {
        process_await(pid, CONTAINER_SECONDS);
        killpg(pid, SIGKILL);
    }
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    AUTO_CLOSE int parent = open(folder, O_PATH | O_CLOEXEC);
    if (!task->spec->container.keeps_files && remove_tree(parent, name, err) < 0)
        task_complain("the container's files stay: %s", err->text);
}

/*
 * A failed epilog does not change the result. The messages are stock's, which calls the user's
 * epilog "TaskEpilog" and the site's "--task-epilog".
 */
int task_call_epilogs(struct task *task, struct err *err)
{
    struct step_spec *spec = task->spec;
    int status;
    if (spec->container.bundle)
        remove_container(task, err);
    env_put(&spec->env, "SLURM_SCRIPT_CONTEXT=epilog_task");
    if (spec->user_epilog &&
        (status = call_epilog(task, spec->user_epilog, USER_EPILOG_SECONDS, err)))
        task_complain("TaskEpilog failed status=%d", status);
    for (size_t i = 0; i < spec->task_epilogs.count; i++)
        if ((status = call_epilog(task, spec->task_epilogs.items[i], SITE_EPILOG_SECONDS, err)))
            task_complain("--task-epilog failed status=%d", status);
    return 0;
}
