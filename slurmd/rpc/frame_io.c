#include "slurmd/rpc/frame_io.h"

#include "common/loop.h"

#include <poll.h>

static void finish(struct frame_io *io, const struct err *failure)
{
    ev_io_stop(main_loop(), &io->ready);
    ev_timer_stop(main_loop(), &io->deadline);
    io->done(io, failure);
}

/* These return 1 when finished, 0 to wait for the socket, or -1. */
static int read_some(struct frame_io *io, struct err *err)
{
    uint8_t chunk[64 * KIB];
    for (;;) {
        bool in_prefix = io->progress < FRAME_PREFIX_BYTES;
        size_t wanted = FRAME_PREFIX_BYTES + io->length - io->progress;
        if (!wanted)
            return 1;
        ssize_t got =
            read(io->fd, in_prefix ? io->prefix + io->progress : chunk, MIN(wanted, sizeof chunk));
        if (got < 0)
            return errno == EAGAIN ? 0 : err_set(err, errno, "read");
        if (got == 0 && io->progress)
            return err_set(err, 0, "the connection closed inside a message");
        if (got == 0) {
            *err = (struct err){ ENODATA, "the connection closed without a message" };
            return -1;
        }
        io->progress += got;
        if (!in_prefix) {
            buf_append(&io->buffer, chunk, got); /* frame_length allows no more than fits */
            return io->buffer.size == io->length;
        }
        if (io->progress < FRAME_PREFIX_BYTES)
            continue;
        ssize_t length = frame_length(io->prefix, err);
        if (length < 0)
            return -1;
        if (io->longest && (size_t)length > io->longest)
            return err_set(err, EMSGSIZE, "read %zd bytes", length);
        io->length = length;
    }
}

static int read_other_format(struct frame_io *io, struct err *err)
{
    uint8_t chunk[16 * KIB];
    ssize_t wanted = io->missing(buf_bytes(&io->buffer), err);
    while (wanted > 0) {
        ssize_t got = read(io->fd, chunk, MIN((size_t)wanted, sizeof chunk));
        if (got < 0)
            return errno == EAGAIN ? 0 : err_set(err, errno, "read");
        if (got == 0)
            return err_set(err, ENODATA, "read a whole request");
        buf_append(&io->buffer, chunk, got);
        wanted = io->missing(buf_bytes(&io->buffer), err);
    }
    return wanted < 0 ? -1 : 1;
}

static int write_some(struct frame_io *io, struct err *err)
{
    size_t in_buffer = MIN(io->progress, io->buffer.size);
    size_t in_tail = io->progress - in_buffer;
    struct iovec parts[] = { { io->buffer.data + in_buffer, io->buffer.size - in_buffer },
                             { (uint8_t *)io->tail.data + in_tail, io->tail.size - in_tail } };
    ssize_t sent = sendmsg(
        io->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) }, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN ? 0 : err_set(err, errno, "send");
    io->progress += sent;
    return io->progress == io->buffer.size + io->tail.size;
}

static void on_ready(struct ev_loop *loop, ev_io *ready, int events)
{
    struct frame_io *io = CONTAINER_OF(ready, struct frame_io, ready);
    struct err err;
    int status = !(events & EV_READ) ? write_some(io, &err)
                 : io->missing       ? read_other_format(io, &err)
                                     : read_some(io, &err);
    if (status) {
        finish(io, status < 0 ? &err : NULL);
        return;
    }
    ev_io_start(loop, ready);
    if (events & EV_READ && io->grew)
        io->grew(io);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    struct frame_io *io = CONTAINER_OF(deadline, struct frame_io, deadline);
    struct err err;
    err_fill(&err, ETIMEDOUT, io->ready.events & EV_READ ? "wait for a message" : "send");
    finish(io, &err);
}

/* Tries before asking epoll, since the socket is mostly ready. */
static void begin(struct frame_io *io, int direction, double seconds)
{
    io->progress = io->length = 0;
    ev_io_init(&io->ready, on_ready, io->fd, direction);
    ev_feed_event(main_loop(), &io->ready, direction);
    ev_init(&io->deadline, on_deadline);
    timer_set(&io->deadline, seconds);
}

void frame_io_read(struct frame_io *io, double seconds)
{
    buf_clear(&io->buffer);
    begin(io, EV_READ, seconds);
}

void frame_io_write(struct frame_io *io, double seconds)
{
    begin(io, EV_WRITE, seconds);
}

bool frame_io_was_abandoned(const struct frame_io *io)
{
    return poll(&(struct pollfd){ io->fd, POLLRDHUP }, 1, 0) == 1;
}

void frame_io_close(struct frame_io *io)
{
    ev_io_stop(main_loop(), &io->ready);
    ev_timer_stop(main_loop(), &io->deadline);
    close_fd(&io->fd);
    buf_clear(&io->buffer);
}
