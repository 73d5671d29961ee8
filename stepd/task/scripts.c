/* Task prologs and epilogs, the site's and the user's. They run as the user. */
#include "stepd/task/stages.h"

#include "common/alloc.h"
#include "common/env.h"

#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

/* A step's result waits for its epilogs, so they cannot have for ever. */
enum {
    EPILOG_SECONDS = 300
};

static pid_t start_script(struct task *task, char *path, int output, struct err *err)
{
    pid_t pid;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    int error =
        posix_spawn(&pid, path, &files, NULL, (char *[]){ path, NULL }, task->spec->env.items);
    posix_spawn_file_actions_destroy(&files);
    return error ? err_set(err, error, "run %s", path) : pid;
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
    pid_t pid = start_script(task, path, ends[1], err);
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

/* As under stock, an epilog's failure changes nothing. */
int task_call_epilogs(struct task *task, struct err *err)
{
    alarm(EPILOG_SECONDS);
    env_put(&task->spec->env, "SLURM_SCRIPT_CONTEXT=epilog_task");
    for (size_t i = 0; i < task->spec->task_epilogs.count; i++) {
        pid_t pid = start_script(task, task->spec->task_epilogs.items[i], STDERR_FILENO, err);
        if (pid > 0)
            waitpid(pid, NULL, 0);
    }
    return 0;
}
