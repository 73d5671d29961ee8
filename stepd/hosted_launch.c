#include "stepd/shepherd.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/loop.h"
#include "stepd/shared/host_link.h"
#include "stepd/shared/stock_words.h"
#include "stepd/shared/verdict.h"

#include <fcntl.h>
#include <sys/socket.h>

enum {
    MAX_NOTICES = 64
};

struct hosted_launch {
    struct shepherd *shepherd;
    pid_t pid;
    bool is_ready;
    ev_io link;
    struct strv notices;
};

void hosted_launch_free(struct hosted_launch *hosted)
{
    if (!hosted)
        return;
    ev_io_stop(main_loop(), &hosted->link);
    close(hosted->link.fd);
    strv_clear(&hosted->notices);
    free(hosted);
}

void hosted_launch_pass_notices(struct shepherd *shepherd)
{
    const struct hosted_launch *hosted = shepherd->gate->hosted;
    for (size_t i = 0; hosted && i < hosted->notices.count; i++)
        notice_write(shepherd, hosted->notices.items[i]);
}

/* A task's own word on why it failed comes first. */
static void fail(struct shepherd *shepherd, const char *stage, const struct err *err)
{
    shepherd->gate->awaited++;
    launcher_take_reports(shepherd);
    if (!shepherd->gate)
        return;
    hosted_launch_pass_notices(shepherd);
    AUTO_FREE char *line = stock_line(&shepherd->facts.accepted, "error: %s", err->text);
    notice_write(shepherd, line);
    launcher_fail(shepherd, FAULT_NODE, stage, err);
}

static void take_message(struct shepherd *shepherd, const struct host_message *message)
{
    struct hosted_launch *hosted = shepherd->gate->hosted;
    struct err err;
    if (message->kind == HOST_NOTICE && hosted->notices.count < MAX_NOTICES) {
        strv_add(&hosted->notices, message->text);
    } else if (message->kind == HOST_FORKED && message->task < shepherd->spec.task_count) {
        if (launcher_note_fork(shepherd, message->task, message->value, &err) < 0)
            fail(shepherd, "gate", &(struct err){ 0, "a task was killed before it could start" });
    } else if (message->kind == HOST_FAILED) {
        err_fill(&err, 0, "%s", message->text);
        fail(shepherd, STAGE_PLUGINS, &err);
    } else if (message->kind == HOST_READY) {
        hosted->is_ready = true;
        launcher_note_ready(shepherd);
    }
}

static void take_messages(struct shepherd *shepherd)
{
    struct host_message message;
    for (int got = 1; shepherd->gate && got > 0;) {
        ev_io *link = &shepherd->gate->hosted->link;
        if ((got = host_receive(link->fd, &message)) > 0)
            take_message(shepherd, &message);
        else if (got < 0)
            ev_io_stop(main_loop(), link);
    }
}

static void on_link(UNUSED struct ev_loop *loop, ev_io *link, UNUSED int events)
{
    take_messages(CONTAINER_OF(link, struct hosted_launch, link)->shepherd);
}

/* The host's last words may name the child, if that is a task. */
void hosted_launch_child_ended(struct shepherd *shepherd, const struct child_end *end)
{
    take_messages(shepherd);
    if (!shepherd->gate || end->pid != shepherd->gate->hosted->pid ||
        shepherd->gate->hosted->is_ready)
        return;
    struct host_state state;
    struct err err;
    host_read_state(shepherd->spec.run_dir, shepherd->facts.accepted.id, &state);
    AUTO_FREE char *where = host_whereabouts(&state);
    err_fill(&err, 0, "the host of the step's plugins died%s", where);
    fail(shepherd, *where && end->status != SIGKILL ? STAGE_PLUGINS : "host", &err);
}

static void pass_down(struct strv *argv, int fd)
{
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD, CONTROL_FD + 1);
    if (fd >= 0 && copy < 0)
        _exit(EXIT_FAILURE);
    strv_take(argv, xasprintf("%d", copy));
}

__attribute__((noreturn)) static void become_host(const struct shepherd *shepherd, int gate,
                                                  int reports, int link)
{
    struct strv argv = { 0 };
    strv_add(&argv, shepherd->spec.host.program);
    strv_add(&argv, "--step");
    strv_add(&argv, shepherd->spec_path);
    pass_down(&argv, gate);
    pass_down(&argv, reports);
    for (uint32_t i = 0; shepherd->relay && i < shepherd->spec.task_count; i++) {
        int stdio[3];
        relay_child_fds(shepherd->relay, i, stdio);
        for (size_t stream = 0; stream < COUNT_OF(stdio); stream++) {
            pass_down(&argv, stdio[stream]);
            close(stdio[stream]);
        }
    }
    if (dup2(link, CONTROL_FD) >= 0 && fcntl(CONTROL_FD, F_SETFD, 0) == 0)
        execv(argv.items[0], argv.items);
    struct host_message message = { HOST_FAILED };
    snprintf(message.text, sizeof message.text, "run %s: %m", argv.items[0]);
    host_send(link, message);
    _exit(EXIT_FAILURE);
}

int hosted_launch_start(struct shepherd *shepherd, int gate, int reports, struct err *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return err_set(err, errno, "make a socket pair");
    AUTO_CLOSE int theirs = ends[1];
    struct hosted_launch *hosted = shepherd->gate->hosted = NEW(struct hosted_launch);
    hosted->shepherd = shepherd;
    ev_io_init(&hosted->link, on_link, ends[0], EV_READ);
    ev_io_start(main_loop(), &hosted->link);
    crash_point("before_fork", NULL);
    if ((hosted->pid = fork()) == 0)
        become_host(shepherd, gate, reports, theirs);
    if (hosted->pid < 0)
        return err_set(err, errno, "fork");
    crash_point("after_fork", NULL);
    for (uint32_t i = 0; shepherd->relay && i < shepherd->spec.task_count; i++)
        relay_task_forked(shepherd->relay, i);
    return 0;
}
