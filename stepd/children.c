/* Starts the step's tasks or takes them over, and learns how they end. */
#include "stepd/shepherd.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "stepd/task.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
    REOPEN_PATIENCE_MS = 1000
};

static void take_reports(struct shepherd *shepherd)
{
    while (ev_is_active(&shepherd->reports)) {
        struct task_report report;
        AUTO_CLOSE int fd = -1;
        ssize_t size = unix_receive(shepherd->reports.fd, &report, sizeof report, &fd);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size != sizeof report) {
            ev_io_stop(main_loop(), &shepherd->reports);
            close(shepherd->reports.fd);
        } else if (report.failure.fault) {
            shepherd_record(shepherd, &(struct record){ .type = RECORD_LAUNCH_FAILED,
                                                        .launch_failed = report.failure });
        } else if (report.task == 0 && shepherd->stderr_fd < 0) {
            shepherd->stderr_fd = take_fd(&fd);
        }
    }
}

static void on_report(UNUSED struct ev_loop *loop, ev_io *reports, UNUSED int events)
{
    take_reports(CONTAINER_OF(reports, struct shepherd, reports));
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

static void on_child_ended(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    struct shepherd *shepherd = CONTAINER_OF(watcher, struct shepherd, child_ended);
    const struct facts *facts = &shepherd->facts;
    for (struct child_end end; child_peek(&end); child_reap(end.pid))
        for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
            if (facts->tasks[i].start.pid != end.pid || facts->tasks[i].end.source)
                continue;
            take_reports(shepherd);
            struct record record = task_end_from_child(facts, i, &end, SOURCE_SHEPHERD);
            if (record.task_ended.oom_kills > facts->victim_count)
                ending_check_oom(&shepherd->ending);
            shepherd_record(shepherd, &record);
        }
}

static int fork_task(struct task task, struct task_started *start, struct err *err)
{
    struct step_id id = task.spec->accepted.accepted.id;
    crash_point("before_fork", NULL);
    pid_t pid = cgroup_fork(id, err);
    if (pid == 0)
        task_run(&task);
    if (pid < 0)
        return -1;
    crash_point("after_fork", NULL);

    *start = (struct task_started){ task.index, pid };
    if (process_start_time(pid, &start->start_time) < 0)
        return err_set(err, errno, "read the start time of pid %d", pid);
    AUTO_CLOSE int pidfd = process_open_pid(pid);
    if (witness_add_task(id, task.index, pid, start->start_time, pidfd, err) < 0)
        log_warning("%s: task %u runs unwitnessed: %s", step_id_title(id).text, task.index,
                    err->text);
    return 0;
}

/* No task is on record until all are forked, and none passes the gate until all are on record. */
static int start_tasks(struct shepherd *shepherd, struct err *err)
{
    size_t count = shepherd->spec.task_count;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_set(err, errno, "make a pipe");
    AUTO_CLOSE int gate = ends[0];
    AUTO_CLOSE int opener = ends[1];
    AUTO_CLOSE int reports = open_reports(shepherd, err);
    if (reports < 0)
        return -1;

    AUTO_FREE struct task_started *starts = xcalloc(count, sizeof *starts);
    for (uint32_t i = 0; i < count; i++)
        if (fork_task((struct task){ &shepherd->spec, i, gate, reports }, &starts[i], err) < 0)
            return -1;
    for (uint32_t i = 0; i < count; i++)
        shepherd_record(shepherd,
                        &(struct record){ .type = RECORD_TASK_STARTED, .task_started = starts[i] });
    AUTO_FREE char *passes = xcalloc(count, 1);
    if (write_all(opener, passes, count) < 0)
        return err_set(err, errno, "release the tasks");
    crash_point("after_gate", NULL);
    return 0;
}

void children_launch(struct shepherd *shepherd)
{
    /* What the tasks abandon is then reaped here, and does not wake the daemon. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ev_signal_init(&shepherd->child_ended, on_child_ended, SIGCHLD);
    ev_signal_start(main_loop(), &shepherd->child_ended);

    struct err err;
    if (start_tasks(shepherd, &err) == 0)
        return;
    struct record record = { .type = RECORD_LAUNCH_FAILED,
                             .launch_failed = { FAULT_NODE, err.code, "fork" } };
    text_copy(record.launch_failed.text, sizeof record.launch_failed.text, err.text);
    shepherd_record(shepherd, &record);
}

/* Notices are worth a short wait, but not the step's result. */
static void reopen_stderr(struct shepherd *shepherd)
{
    struct err ignored;
    int reports = open_reports(shepherd, &ignored);
    pid_t pid = reports < 0 ? -1 : fork();
    if (pid == 0)
        task_reopen_stderr(&(struct task){ &shepherd->spec, 0, reports, reports });
    close_fd(&reports);
    if (pid < 0)
        return;
    poll(&(struct pollfd){ shepherd->reports.fd, POLLIN }, 1, REOPEN_PATIENCE_MS);
    take_reports(shepherd);
    kill(pid, SIGKILL);
    signal(SIGCHLD, SIG_IGN); /* reaps it */
    child_reap(pid);
}

/* What the witness did not see, the daemon supplies. */
static void on_task_gone(struct task_watch *watch)
{
    struct shepherd *shepherd = CONTAINER_OF(watch, struct shepherd, watch);
    struct record record;
    for (uint32_t i = 0; i < shepherd->facts.accepted.task_count; i++)
        if (task_watch_is_gone(watch, i) && task_end_from_witness(&shepherd->facts, i, &record))
            shepherd_record(shepherd, &record);
}

void children_adopt(struct shepherd *shepherd)
{
    crash_point("before_adopt", NULL);
    reopen_stderr(shepherd);
    shepherd->watch = (struct task_watch){ .facts = &shepherd->facts, .gone = on_task_gone };
    for (uint32_t i = 0; i < shepherd->facts.accepted.task_count; i++)
        task_watch_update(&shepherd->watch, i);
}
