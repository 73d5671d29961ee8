/* Forks the tasks. None is on record until all are ready, and none runs until all are on record. */
#include "stepd/shepherd.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "stepd/shared/verdict.h"
#include "stepd/task/task.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    REOPEN_TIMEOUT_MS = 1000
};

void launcher_fail(struct shepherd *shepherd, enum fault fault, const char *stage,
                   const struct err *err)
{
    struct record record = record_of_failure(fault, stage, err);
    shepherd_record(shepherd, &record);
}

static void cleanup_gate(struct launch_gate **gate)
{
    if (!*gate)
        return;
    close((*gate)->opener);
    hosted_launch_free((*gate)->hosted);
    free(TAKE(*gate));
}

void launcher_note_ready(struct shepherd *shepherd)
{
    if (!shepherd->gate || --shepherd->gate->awaited)
        return;
    hosted_launch_pass_notices(shepherd);
    __attribute__((cleanup(cleanup_gate))) struct launch_gate *gate = TAKE(shepherd->gate);
    size_t count = shepherd->spec.task_count;
    for (uint32_t i = 0; i < count; i++)
        shepherd_record(shepherd, &(struct record){ .type = RECORD_TASK_STARTED,
                                                    .task_started = gate->starts[i] });
    AUTO_FREE char *passes = xcalloc(count, 1);
    write_all(gate->opener, passes, count); /* fails only if every child is dead */
    crash_point("after_gate", NULL);
    shepherd_confine(shepherd);
}

void launcher_update(struct shepherd *shepherd)
{
    if (shepherd->facts.failure || shepherd->facts.stop_us)
        cleanup_gate(&shepherd->gate);
}

static void take_file(struct shepherd *shepherd, const struct task_report *report, int *fd)
{
    const struct task_spec *files = &shepherd->spec.tasks[report->task];
    const char *path = report->stream == STDOUT_FILENO ? files->output : files->error;
    if (*fd >= 0 && shepherd->relay && task_file_is_labelled(&shepherd->spec, path))
        relay_set_file(shepherd->relay, report->task, report->stream, take_fd(fd));
    else if (shepherd->stderr_fd < 0)
        shepherd->stderr_fd = take_fd(fd);
}

void launcher_take_reports(struct shepherd *shepherd)
{
    while (ev_is_active(&shepherd->reports)) {
        struct task_report report;
        AUTO_CLOSE int fd = -1;
        ssize_t size = unix_receive(shepherd->reports.fd, &report, sizeof report, &fd);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size != sizeof report || report.task >= shepherd->spec.task_count) {
            io_close(&shepherd->reports);
        } else if (report.kind == TASK_FILE) {
            take_file(shepherd, &report, &fd);
        } else if (report.kind == TASK_FAILED && !shepherd->adopting) {
            shepherd_record(shepherd, &(struct record){ .type = RECORD_LAUNCH_FAILED,
                                                        .launch_failed = report.failure });
        } else {
            launcher_note_ready(shepherd);
        }
    }
}

void launcher_child_ended(struct shepherd *shepherd, const struct child_end *end)
{
    if (shepherd->gate && shepherd->gate->hosted)
        hosted_launch_child_ended(shepherd, end);
    for (uint32_t i = 0; shepherd->gate && i < shepherd->spec.task_count; i++)
        if (shepherd->gate->starts[i].pid == end->pid)
            launcher_fail(shepherd, FAULT_NODE, "gate",
                          &(struct err){ .text = "a task was killed before it could start" });
}

static void on_report(UNUSED struct ev_loop *loop, ev_io *reports, UNUSED int events)
{
    launcher_take_reports(CONTAINER_OF(reports, struct shepherd, reports));
}

/* Returns the children's end. */
static int open_reports(struct shepherd *shepherd, struct err *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return err_set(err, errno, "make a socket pair");
    ev_io_init(&shepherd->reports, on_report, ends[0], EV_READ);
    ev_io_start(main_loop(), &shepherd->reports);
    return ends[1];
}

int launcher_note_fork(struct shepherd *shepherd, uint32_t task, pid_t pid, struct err *err)
{
    struct step_id id = shepherd->facts.accepted.id;
    struct lineage lineage;
    if (process_lineage(pid, &lineage) < 0)
        return err_set(err, errno, "look at pid %d", pid);
    if (lineage.parent != getpid())
        return err_set(err, 0, "pid %d is no child of the shepherd", pid);
    shepherd->gate->starts[task] = (struct task_started){ task, pid, lineage.start_time };
    AUTO_CLOSE int pidfd = process_open_pid(pid);
    if (witness_add_task(id, task, pid, lineage.start_time, pidfd, err) < 0)
        log_warning("%s: task %u runs unwitnessed: %s", step_id_title(id).text, task, err->text);
    return 0;
}

static int fork_task(struct shepherd *shepherd, struct task task, struct err *err)
{
    struct step_id id = shepherd->facts.accepted.id;
    if (shepherd->relay)
        relay_child_fds(shepherd->relay, task.index, task.stdio);
    crash_point("before_fork", NULL);
    pid_t pid = cgroup_fork(id, task.index, err);
    if (pid == 0)
        task_run(&task);
    if (pid < 0)
        return -1;
    crash_point("after_fork", NULL);
    if (shepherd->relay)
        relay_task_forked(shepherd->relay, task.index);
    return launcher_note_fork(shepherd, task.index, pid, err);
}

static int fork_tasks(struct shepherd *shepherd, struct err *err)
{
    size_t count = shepherd->spec.task_count;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_set(err, errno, "make a pipe");
    AUTO_CLOSE int gate = ends[0];
    shepherd->gate = xcalloc(1, sizeof *shepherd->gate + count * sizeof(struct task_started));
    shepherd->gate->opener = ends[1];
    shepherd->gate->awaited = count + !!shepherd->spec.host.program;
    AUTO_CLOSE int reports = open_reports(shepherd, err);
    if (reports < 0)
        return -1;
    if (shepherd->spec.host.program)
        return hosted_launch_start(shepherd, gate, reports, err);
    AUTO_NAMESPACE struct job_namespace namespace = NO_NAMESPACE;
    if (namespace_open(&namespace, shepherd->spec.namespace.pin, err) < 0 ||
        namespace_pass_on_pids(&namespace, err) < 0)
        return -1;
    for (uint32_t i = 0; i < count; i++) {
        struct task task = { &shepherd->spec, i, gate, reports, { -1, -1, -1 } };
        if (fork_task(shepherd, task, err) < 0)
            return -1;
    }
    return 0;
}

void launcher_start(struct shepherd *shepherd)
{
    struct err err;
    if (spec_check_features(&shepherd->spec, &err) < 0)
        launcher_fail(shepherd, FAULT_NODE, "features", &err);
    else if (!shepherd->facts.stop_us && fork_tasks(shepherd, &err) < 0)
        launcher_fail(shepherd, FAULT_NODE, "fork", &err);
    /*
     * The tasks stay in the session that they were forked in. If the shepherd died in it, the
     * kernel would send SIGHUP to any that is stopped.
     */
    if (!shepherd->spec.foreground)
        setsid();
}

/* For an adopter's notices. The open may hang, so wait only briefly: the result matters more. */
void launcher_reopen_stderr(struct shepherd *shepherd)
{
    const char *path = shepherd->spec.tasks[0].error;
    if (!path || task_file_is_labelled(&shepherd->spec, path))
        return;
    struct err ignored;
    int reports = open_reports(shepherd, &ignored);
    pid_t pid = reports < 0 ? -1 : fork();
    if (pid == 0)
        task_reopen_stderr(&(struct task){ &shepherd->spec, 0, -1, reports, { -1, -1, -1 } });
    close_fd(&reports);
    if (pid < 0)
        return;
    poll(&(struct pollfd){ shepherd->reports.fd, POLLIN }, 1, REOPEN_TIMEOUT_MS);
    launcher_take_reports(shepherd);
    kill(pid, SIGKILL);
    signal(SIGCHLD, SIG_IGN); /* reaps it */
    child_reap(pid);
}
