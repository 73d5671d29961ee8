/*
 * RunTimeCreate and RunTimeStart. A runtime tells no exit status, so the task becomes the
 * container's parent, as a subreaper, and passes on its signals and its end.
 */
#include "common/alloc.h"
#include "stepd/host/host.h"

#include <jansson.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static int run(const char *key, char *command, int output, char **env, struct err *err)
{
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        dup2(output, STDOUT_FILENO);
        execve("/bin/sh", (char *[]){ "/bin/sh", "-c", command, NULL }, env);
        _exit(EXIT_FAILURE);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return err_set(err, errno, "run %s", key);
    return status ? err_set(err, 0, "%s failed, with the status %#x", key, status) : 0;
}

int runtime_create_and_start(char *create, char *query, char *start, char **env, struct err *err)
{
    AUTO_CLOSE int answer = memfd_create("state", MFD_CLOEXEC);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (run("RunTimeCreate", create, STDOUT_FILENO, env, err) < 0 ||
        run("RunTimeQuery", query, answer, env, err) < 0)
        return -1;
    lseek(answer, 0, SEEK_SET);
    json_auto_t *state = json_loadfd(answer, 0, NULL);
    pid_t container = (pid_t)json_integer_value(json_object_get(state, "pid"));
    if (container <= 0 || waitid(P_PID, container, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT))
        return err_set(err, 0,
                       "this runtime would lose the container's exit status: "
                       "the site has to use RunTimeRun");
    if (run("RunTimeStart", start, STDOUT_FILENO, env, err) < 0)
        return -1;
    /* Only after an exec does a task's status count as its program's. */
    AUTO_FREE char *pid = xasprintf("%d", container);
    execve("/proc/self/exe", (char *[]){ "container", "--await", pid, NULL }, env);
    return err_set(err, errno, "wait for the container");
}

void runtime_await(pid_t container)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int status = 0;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) != container;) {
        if (ended < 0)
            abort();
        int number = ended ? SIGCHLD : sigwaitinfo(&all, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(container, number);
    }
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
        sigdelset(&all, WTERMSIG(status));
        sigprocmask(SIG_SETMASK, &all, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}
