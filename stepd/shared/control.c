#include "stepd/shared/control.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/unix_socket.h"

#include <fcntl.h>
#include <string.h>
#include <utlist.h>

enum {
    CONTROL_VERSION = 1,
    MAX_QUEUED = 1024
};

struct header {
    uint16_t version;
    uint16_t kind;
    uint32_t number;
};

struct queued_message {
    struct queued_message *prev, *next;
    struct control_message message;
    uint8_t bytes[];
};

static int transmit(const struct channel *channel, const struct control_message *message)
{
    struct header header = { CONTROL_VERSION, message->kind, message->number };
    struct iovec parts[] = { { &header, sizeof header },
                             { (void *)message->bytes, message->size } };
    return unix_send(channel->reader.fd, parts, COUNT_OF(parts), message->fd) < 0 ? -1 : 0;
}

static void drop_first(struct channel *channel)
{
    struct queued_message *first = channel->queue;
    DL_DELETE(channel->queue, first);
    close_fd(&first->message.fd);
    free(first);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, UNUSED int events)
{
    struct channel *channel = CONTAINER_OF(writer, struct channel, writer);
    while (channel->queue) {
        if (transmit(channel, &channel->queue->message) < 0 && errno == EAGAIN)
            return;
        drop_first(channel);
    }
    ev_io_stop(loop, writer);
    if (channel->caught_up)
        channel->caught_up(channel);
}

/* Users can cause notices and sattach requests without limit, so their queue is bounded. */
static bool is_one_too_many(const struct channel *channel, enum control_kind kind)
{
    if (kind != CONTROL_NOTICE && kind != CONTROL_ATTACH)
        return false;
    size_t count;
    const struct queued_message *queued;
    DL_COUNT(channel->queue, queued, count);
    return count >= MAX_QUEUED;
}

bool channel_send(struct channel *channel, const struct control_message *message)
{
    if (!channel_is_open(channel) || is_one_too_many(channel, message->kind))
        return false;
    if (!channel->queue && transmit(channel, message) == 0)
        return true;
    if (!channel->queue && errno != EAGAIN)
        return false;

    struct queued_message *queued = xmalloc(sizeof *queued + message->size);
    queued->message = *message;
    if (message->size)
        queued->message.bytes = memcpy(queued->bytes, message->bytes, message->size);
    if (message->fd >= 0)
        queued->message.fd = fcntl(message->fd, F_DUPFD_CLOEXEC, 0);
    DL_APPEND(channel->queue, queued);
    ev_io_start(main_loop(), &channel->writer);
    return true;
}

bool channel_send_records(struct channel *channel, const uint8_t *records, size_t size)
{
    struct record_cursor cursor = { records, size };
    struct record record;
    for (const uint8_t *start = records; records_next(&cursor, &record);) {
        size_t length = cursor.at - start;
        if (cursor.left && length + sizeof record <= CONTROL_MAX_BYTES)
            continue;
        if (!channel_send(channel, CONTROL(CONTROL_RECORDS, .bytes = start, .size = length)))
            return false;
        start = cursor.at;
    }
    return true;
}

void channel_receive(struct channel *channel)
{
    while (channel_is_open(channel)) {
        struct {
            struct header header;
            uint8_t bytes[CONTROL_MAX_BYTES];
        } packet;
        int fd;
        ssize_t size = unix_receive(channel->reader.fd, &packet, sizeof packet, &fd);
        /*
         * If the peer died with unread input, ECONNRESET comes first. What it sent can still be
         * read.
         */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 && errno == EAGAIN)
            return;
        if (size < (ssize_t)sizeof packet.header || packet.header.version != CONTROL_VERSION) {
            close_fd(&fd);
            channel_close(channel);
            channel->hung_up(channel);
            return;
        }
        struct control_message message = { packet.header.kind, packet.header.number, packet.bytes,
                                           size - sizeof packet.header, fd };
        channel->received(channel, &message);
        close_fd(&message.fd);
    }
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    channel_receive(CONTAINER_OF(reader, struct channel, reader));
}

void channel_open(struct channel *channel, int fd)
{
    channel_close(channel);
    ev_io_init(&channel->reader, on_readable, fd, EV_READ);
    ev_io_init(&channel->writer, on_writable, fd, EV_WRITE);
    /*
     * Read the peer's messages before any other event of the same loop iteration, such as its
     * death.
     */
    ev_set_priority(&channel->reader, EV_MAXPRI);
    ev_io_start(main_loop(), &channel->reader);
}

bool channel_is_open(const struct channel *channel)
{
    return ev_is_active(&channel->reader);
}

void channel_close(struct channel *channel)
{
    if (!channel_is_open(channel))
        return;
    ev_io_stop(main_loop(), &channel->reader);
    ev_io_stop(main_loop(), &channel->writer);
    close(channel->reader.fd);
    while (channel->queue)
        drop_first(channel);
}
