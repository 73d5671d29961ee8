#include "slurmd/diag/listener.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "slurmd/diag/client.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/node.h"

#include <sys/socket.h>

static const int ACCEPTS_PER_TURN = 64;
static const double PAUSE_WITHOUT_ROOM = 0.05;

static ev_io listener;
static ev_timer pause_timer;

static void on_pause_over(struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    ev_io_start(loop, &listener);
}

static void on_connection(struct ev_loop *loop, ev_io *io, UNUSED int events)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(io->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            client_admit(fd);
            continue;
        }
        if (errno != EAGAIN && errno != ECONNABORTED) {
            ev_io_stop(loop, io);
            timer_set(&pause_timer, PAUSE_WITHOUT_ROOM);
        }
        return;
    }
}

static char *link_path(void)
{
    return xasprintf("%s.sock", node.run_dir);
}

void listener_open(void)
{
    struct err err;
    AUTO_FREE char *path = spool_path("drover.sock");
    AUTO_FREE char *link = link_path();
    unlink(link);
    int fd = unix_listen(path, SOCK_STREAM, 0666, &err);
    if (fd < 0) { /* a full or broken spool is just when the socket is wanted */
        log_error("%s; the socket is only at %s", err.text, link);
        fd = unix_listen(link, SOCK_STREAM, 0666, &err);
    } else if (symlink(path, link) < 0) {
        log_error("cannot make the link %s: %m", link);
    }
    if (fd < 0) {
        log_error("the drover command cannot reach this daemon: %s", err.text);
        return;
    }
    ev_init(&pause_timer, on_pause_over);
    ev_io_init(&listener, on_connection, fd, EV_READ);
    ev_io_start(main_loop(), &listener);
}

/* The socket itself stays, since the spool's disk may hang. */
void listener_close(void)
{
    AUTO_FREE char *link = link_path();
    unlink(link);
}
