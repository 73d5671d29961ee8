/*
 * Forks the tasks, so that they have all that the plugins did to the host. A go-between does it and
 * exits, which leaves them to the shepherd, a subreaper. Only libc's own fork will do here: after
 * any other, a plugin's robust mutex would hang when its owner dies.
 */
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "stepd/host/host.h"
#include "stepd/shared/control.h"
#include "stepd/shared/verdict.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* In a task. */
static struct task_supplies *own_supplies;
static struct task *own_task;
/* Each task closes its end once it is in its cgroup, where task_post_fork expects it. */
static int placed[2] = { -1, -1 };

void supplies_close(struct task_supplies *supplies)
{
    for (size_t i = 0; i < host.spec.task_count; i++)
        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
            close_fd(&supplies->stdio[i][stream]);
    close_fd(&supplies->gate);
    close_fd(&supplies->reports);
}

/* All others may be a plugin's. */
static void close_own_descriptors(void)
{
    own_supplies->gate = own_supplies->reports = -1;
    supplies_close(own_supplies);
    close(own_supplies->listener);
    close(placed[0]);
    close(CONTROL_FD);
}

static void report_crash(const char *text)
{
    struct task_report report = { TASK_FAILED, own_task->index,
                                  .failure = { FAULT_NODE, .stage = STAGE_PLUGINS } };
    memcpy(report.failure.text, text, MIN(strlen(text), sizeof report.failure.text - 1));
    send(own_task->reports, &report, sizeof report, MSG_NOSIGNAL);
}

/* One failure here would otherwise keep the user from seeing it, and the job from its status. */
static void call_as_root(struct task *task)
{
    static struct err err;
    close(placed[1]);
    watch_for_crashes(report_crash);
    if (!task->doom && plugins_call(CALL_TASK_INIT_PRIVILEGED, task->index, &err) < 0)
        task->doom = &err;
}

static int call_as_user(struct task *task, struct err *err)
{
    return plugins_call(CALL_TASK_INIT, task->index, err);
}

__attribute__((noreturn)) static void become_task(struct task_supplies *supplies, uint32_t index)
{
    static struct host_state own_state;
    struct task_host calls = { close_own_descriptors, call_as_root, call_as_user, container_exec,
                               supplies->namespace };
    struct task task = { &host.spec,        index,          supplies->gate,
                         supplies->reports, .host = &calls, .doom = supplies->doom };
    memcpy(task.stdio, supplies->stdio[index], sizeof task.stdio);
    own_supplies = supplies;
    own_task = &task;
    munmap(host.state, sizeof *host.state);
    host.state = &own_state;
    host.tasks[index].pid = getpid();
    messages_keep_log();
    messages_tell_user_on(STDERR_FILENO);
    task_run(&task);
}

struct outcome {
    struct err err;
    pid_t pids[];
};

static int fork_all(struct task_supplies *supplies, struct outcome *outcome, size_t size)
{
    if (namespace_pass_on_pids(&supplies->namespace, &outcome->err) < 0)
        return -1;
    for (uint32_t i = 0; i < host.spec.task_count; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            munmap(outcome, size);
            become_task(supplies, i);
        }
        if (pid < 0)
            return err_set(&outcome->err, errno, "fork");
        outcome->pids[i] = pid;
    }
    return 0;
}

int tasks_fork(struct task_supplies *supplies, struct err *err)
{
    size_t count = host.spec.task_count, size = sizeof(struct outcome) + count * sizeof(pid_t);
    struct outcome *outcome =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return err_set(err, errno, "map a page");
    err_fill(&outcome->err, 0, "the process that forks the tasks was killed");
    crash_point("before_host_fork", NULL);
    pid_t between = pipe2(placed, O_CLOEXEC) < 0 ? -1 : fork();
    if (between == 0)
        _exit(fork_all(supplies, outcome, size) < 0);
    if (between < 0)
        err_fill(&outcome->err, errno, "fork");
    else /* if a plugin ignores SIGCHLD, this fails, but only once the child is gone */
        TEMP_FAILURE_RETRY(waitpid(between, NULL, 0));
    close_fd(&placed[1]);
    TEMP_FAILURE_RETRY(read(placed[0], &(char){ 0 }, 1));
    close_fd(&placed[0]);
    crash_point("after_host_fork", NULL);
    for (size_t i = 0; i < count; i++)
        host.tasks[i].pid = outcome->pids[i];
    *err = outcome->err;
    munmap(outcome, size);
    return host.tasks[count - 1].pid ? 0 : -1;
}
