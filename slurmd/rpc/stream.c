#include "slurmd/rpc/stream.h"

#include "common/loop.h"

#include <poll.h>

static void finish(struct stream *stream, const struct err *failure)
{
    ev_io_stop(main_loop(), &stream->io);
    ev_timer_stop(main_loop(), &stream->deadline);
    stream->done(stream, failure);
}

/* These return 1 when finished, 0 to wait for the socket, or -1. */
static int read_some(struct stream *stream, struct err *err)
{
    uint8_t chunk[64 * KIB];
    for (;;) {
        bool in_prefix = stream->progress < FRAME_PREFIX_BYTES;
        size_t wanted = FRAME_PREFIX_BYTES + stream->length - stream->progress;
        if (!wanted)
            return 1;
        ssize_t got = read(stream->fd, in_prefix ? stream->prefix + stream->progress : chunk,
                           MIN(wanted, sizeof chunk));
        if (got < 0)
            return errno == EAGAIN ? 0 : err_set(err, errno, "read");
        if (got == 0 && stream->progress)
            return err_set(err, 0, "the connection closed inside a message");
        if (got == 0) {
            *err = (struct err){ ENODATA, "the connection closed without a message" };
            return -1;
        }
        stream->progress += got;
        if (!in_prefix) {
            buf_append(&stream->buffer, chunk, got); /* frame_length allows no more than fits */
            return stream->buffer.size == stream->length;
        }
        if (stream->progress < FRAME_PREFIX_BYTES)
            continue;
        ssize_t length = frame_length(stream->prefix, err);
        if (length < 0)
            return -1;
        if (stream->longest && (size_t)length > stream->longest)
            return err_set(err, EMSGSIZE, "read %zd bytes", length);
        stream->length = length;
    }
}

static int read_other_format(struct stream *stream, struct err *err)
{
    uint8_t chunk[16 * KIB];
    ssize_t wanted = stream->missing(buf_bytes(&stream->buffer), err);
    while (wanted > 0) {
        ssize_t got = read(stream->fd, chunk, MIN((size_t)wanted, sizeof chunk));
        if (got < 0)
            return errno == EAGAIN ? 0 : err_set(err, errno, "read");
        if (got == 0)
            return err_set(err, ENODATA, "read a whole request");
        buf_append(&stream->buffer, chunk, got);
        wanted = stream->missing(buf_bytes(&stream->buffer), err);
    }
    return wanted < 0 ? -1 : 1;
}

static int write_some(struct stream *stream, struct err *err)
{
    size_t in_buffer = MIN(stream->progress, stream->buffer.size);
    size_t in_tail = stream->progress - in_buffer;
    struct iovec parts[] = { { stream->buffer.data + in_buffer, stream->buffer.size - in_buffer },
                             { (uint8_t *)stream->tail.data + in_tail,
                               stream->tail.size - in_tail } };
    ssize_t sent =
        sendmsg(stream->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) },
                MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN ? 0 : err_set(err, errno, "send");
    stream->progress += sent;
    return stream->progress == stream->buffer.size + stream->tail.size;
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events)
{
    struct stream *stream = CONTAINER_OF(io, struct stream, io);
    struct err err;
    int status = !(events & EV_READ) ? write_some(stream, &err)
                 : stream->missing   ? read_other_format(stream, &err)
                                     : read_some(stream, &err);
    if (status) {
        finish(stream, status < 0 ? &err : NULL);
        return;
    }
    ev_io_start(loop, io);
    if (events & EV_READ && stream->grew)
        stream->grew(stream);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    struct stream *stream = CONTAINER_OF(deadline, struct stream, deadline);
    struct err err;
    err_fill(&err, ETIMEDOUT, stream->io.events & EV_READ ? "wait for a message" : "send");
    finish(stream, &err);
}

/* Tries before asking epoll, since the socket is mostly ready. */
static void begin(struct stream *stream, int direction, double seconds)
{
    stream->progress = stream->length = 0;
    ev_io_init(&stream->io, on_ready, stream->fd, direction);
    ev_feed_event(main_loop(), &stream->io, direction);
    ev_init(&stream->deadline, on_deadline);
    timer_set(&stream->deadline, seconds);
}

void stream_read(struct stream *stream, double seconds)
{
    buf_clear(&stream->buffer);
    begin(stream, EV_READ, seconds);
}

void stream_write(struct stream *stream, double seconds)
{
    begin(stream, EV_WRITE, seconds);
}

bool stream_was_abandoned(const struct stream *stream)
{
    return poll(&(struct pollfd){ stream->fd, POLLRDHUP }, 1, 0) == 1;
}

void stream_close(struct stream *stream)
{
    ev_io_stop(main_loop(), &stream->io);
    ev_timer_stop(main_loop(), &stream->deadline);
    close_fd(&stream->fd);
    buf_clear(&stream->buffer);
}
