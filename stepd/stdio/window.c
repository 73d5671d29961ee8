/* The size of the --pty terminal. srun sends each change as u16 columns and u16 rows. */
#include "stepd/stdio/parts.h"
#include "stepd/stdio/tcp.h"

#include <arpa/inet.h>
#include <sys/ioctl.h>

struct window_change {
    uint16_t columns, rows;
};

/* The kernel sends SIGWINCH to the terminal's foreground processes. */
static void resize(const struct task_io *task, uint16_t columns, uint16_t rows)
{
    struct winsize size = { .ws_col = columns, .ws_row = rows };
    ioctl(task->relay->slots[task_slot(task->index, SLOT_STDOUT)], TIOCSWINSZ, &size);
}

static void on_change(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct window_change change;
    ssize_t size = recv(watcher->fd, &change, sizeof(change), MSG_PEEK);
    if (size == sizeof(change)) { /* it stays in the socket until it is made, for an adopter */
        resize(watcher->data, ntohs(change.columns), ntohs(change.rows));
        recv(watcher->fd, &change, sizeof(change), 0);
    } else if (size >= 0 || errno != EAGAIN) {
        ev_io_stop(loop, watcher);
    }
}

int window_open(struct task_io *task, const struct relay_plan *plan, struct err *err)
{
    resize(task, plan->columns, plan->rows);
    if (!tcp_has_port(&plan->window_address))
        return 0;
    int fd = tcp_connect(&plan->window_address, err);
    if (fd < 0)
        return err_wrap(err, "srun's window size port");
    slots_keep(task->relay, SLOT_WINDOW, fd);

    /* Half a change stays in the socket, where an adopter finds it too. */
    const int whole = sizeof(struct window_change);
    if (setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &whole, sizeof(whole)) < 0)
        return err_set(err, errno, "set up the window size connection");
    return 0;
}

void window_watch(struct task_io *task)
{
    struct relay *relay = task->relay;
    if (relay->slots[SLOT_WINDOW] < 0)
        return;
    ev_io_init(&relay->window, on_change, relay->slots[SLOT_WINDOW], EV_READ);
    relay->window.data = task;
    ev_io_start(relay->loop, &relay->window);
}
