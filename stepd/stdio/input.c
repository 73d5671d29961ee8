/*
 * Stdin. A peer's frames stay in its ring as they came, and each task reads the ring at its own
 * pace. When the slowest is a whole ring behind, the peer is not read; output flows regardless.
 */
#include "stepd/stdio/counted.h"
#include "stepd/stdio/fd_store_socket.h"
#include "stepd/stdio/parts.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* A cursor is one word, so that one store moves it: a frame's position, and bytes used of it. */
enum {
    USED_BITS = 11
};

struct portion {
    uint8_t data[16 * KIB];
    size_t size;
    uint64_t cursor; /* after the data */
    bool at_end;     /* an end of stream comes next */
};

static struct stdio_header header_at(const struct peer *peer, uint64_t at)
{
    uint8_t encoded[STDIO_HEADER_SIZE];
    ring_read(peer->ring, FEED_SIZE, at, encoded, sizeof(encoded));
    return stdio_header_decode(encoded);
}

static bool is_for(const struct stdio_header *header, const struct task_io *task)
{
    if (header->size == 0 && task->has_pty)
        return false; /* a terminal has no end of its own; the user types one */
    return header->kind == STDIO_STDIN_OF_ALL ||
           (header->kind == STDIO_STDIN && header->global_task == (uint16_t)task->global_id);
}

/* Collects up to `most` bytes of the task's stdin from `cursor` on. */
static void gather(const struct peer *peer, const struct task_io *task, uint64_t cursor,
                   size_t most, struct portion *portion)
{
    uint64_t at = cursor >> USED_BITS;
    size_t used = cursor & ((1 << USED_BITS) - 1);
    portion->size = 0;
    portion->at_end = false;
    while (at < peer->feed->checked) {
        struct stdio_header header = header_at(peer, at);
        if (is_for(&header, task)) {
            size_t part = MIN(header.size - used, most - portion->size);
            ring_read(peer->ring, FEED_SIZE, at + STDIO_HEADER_SIZE + used,
                      portion->data + portion->size, part);
            portion->size += part;
            used += part;
            portion->at_end = header.size == 0;
            if (portion->at_end || used < header.size)
                break;
        }
        at += STDIO_HEADER_SIZE + header.size;
        used = 0;
    }
    portion->cursor = at << USED_BITS | used;
}

static void advance(struct peer *peer, const struct task_io *task, uint64_t cursor, size_t size)
{
    struct portion passed;
    gather(peer, task, cursor, size, &passed);
    COMMIT(peer->feed->cursors[task->index], passed.cursor);
}

/* Moves the task's cursor past the bytes that have left the scratch pipe, and empties that pipe. */
static void finish_transit(struct relay *relay)
{
    struct stdin_transit *transit = &relay->ledger.head->transit;
    size_t left = counted_left(relay);
    if (transit->size > 0)
        advance(&relay->srun, &relay->tasks[transit->task], transit->cursor, transit->size - left);
    COMMIT(transit->size, 0);
    if (left)
        counted_discard(relay);
}

static int deliver_counted(struct task_io *task, const struct portion *portion)
{
    struct relay *relay = task->relay;
    struct stdin_transit *transit = &relay->ledger.head->transit;
    ssize_t size = counted_load(relay, portion->data, portion->size);
    if (size < 0)
        return errno;
    transit->task = task->index;
    transit->cursor = relay->srun.feed->cursors[task->index];
    COMMIT(transit->size, size);
    int code = counted_send(relay, task->stdin_fd, size);
    finish_transit(relay);
    return code;
}

static int deliver_plainly(struct peer *peer, struct task_io *task, const struct portion *portion)
{
    ssize_t size = write(task->stdin_fd, portion->data, portion->size);
    if (size < 0)
        return errno;
    advance(peer, task, peer->feed->cursors[task->index], size);
    return 0;
}

static void close_stdin(struct task_io *task)
{
    if (task->stdin_fd < 0)
        return;
    ev_io_stop(task->relay->loop, &task->stdin_writable);
    if (!task->has_pty) {
        fd_store_socket_empty(task->relay->slots[task_slot(task->index, SLOT_STDIN_STORE_SOCKET)]);
        close(task->stdin_fd);
    }
    task->stdin_fd = -1;
}

static void deliver(struct peer *peer, struct task_io *task)
{
    uint64_t *cursor = &peer->feed->cursors[task->index];
    while (task->stdin_fd >= 0) {
        if (ev_is_active(&task->stdin_writable))
            return;
        struct portion portion;
        gather(peer, task, *cursor, sizeof(portion.data), &portion);
        if (portion.size == 0) {
            if (portion.at_end)
                close_stdin(task);
            break;
        }
        int code = peer == &task->relay->srun ? deliver_counted(task, &portion) : EINVAL;
        if (code == EINVAL) /* also for a terminal under Linux 5.10, which cannot splice to one */
            code = deliver_plainly(peer, task, &portion);
        if (code == EAGAIN)
            ev_io_start(task->relay->loop, &task->stdin_writable);
        else if (code != 0)
            close_stdin(task);
    }
    COMMIT(*cursor, peer->feed->checked << USED_BITS);
}

static size_t room_in(const struct feed *feed)
{
    return feed->trimmed + FEED_SIZE - feed->received;
}

/* Gives back the pages that every task is past. */
static void trim(struct peer *peer)
{
    struct feed *feed = peer->feed;
    uint64_t slowest = feed->checked;
    for (uint32_t task = 0; task < peer->relay->task_count; task++)
        slowest = MIN(slowest, feed->cursors[task] >> USED_BITS);
    while (feed->trimmed + FEED_TRIM <= slowest) {
        madvise(peer->ring + feed->trimmed % FEED_SIZE, FEED_TRIM, MADV_REMOVE);
        COMMIT(feed->trimmed, feed->trimmed + FEED_TRIM);
    }
}

static void deliver_feed(struct peer *peer)
{
    for (struct task_io *task = peer->relay->tasks; task < tasks_end(peer->relay); task++)
        deliver(peer, task);
    trim(peer);
    if (peer->state == PEER_OPEN && room_in(peer->feed) > 0)
        ev_io_start(peer->relay->loop, &peer->readable);
    else
        ev_io_stop(peer->relay->loop, &peer->readable);
}

static void deliver_all(struct relay *relay)
{
    struct peer *peer;
    deliver_feed(&relay->srun); /* even if it is gone: what it sent still counts */
    LIST_FOREACH(peer, &relay->peers, link)
        if (peer != &relay->srun)
            deliver_feed(peer);
}

/* Returns false at a frame that srun would never send. */
static bool check_frames(struct peer *peer)
{
    struct feed *feed = peer->feed;
    while (feed->checked + STDIO_HEADER_SIZE <= feed->received) {
        struct stdio_header header = header_at(peer, feed->checked);
        uint64_t end = feed->checked + STDIO_HEADER_SIZE + header.size;
        if (!stdio_header_is_input(&header))
            return false;
        if (end > feed->received)
            break;
        /* Only srun tests its connections. */
        if (header.kind == STDIO_CONNECTION_TEST && peer == &peer->relay->srun) {
            peer->relay->ledger.head->test_owed = true;
            relay_wake(peer->relay);
        }
        COMMIT(feed->checked, end);
    }
    return true;
}

void input_receive(struct peer *peer)
{
    struct feed *feed = peer->feed;
    size_t at = feed->received % FEED_SIZE;
    size_t most = MIN(MIN(room_in(feed), FEED_SIZE - at), FEED_TRIM);
    ssize_t size = read(peer->readable.fd, peer->ring + at, most);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= 0) {
        peer_lose(peer, size < 0 ? errno : 0);
        return;
    }
    feed->received += size;
    peer->relay->heard_input = true;
    bool valid = check_frames(peer);
    deliver_feed(peer);
    if (!valid)
        peer_lose(peer, EPROTO);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    ev_io_stop(loop, watcher);
    deliver_all(CONTAINER_OF(watcher, struct task_io, stdin_writable)->relay);
}

void input_watch(struct task_io *task)
{
    const int *slots = task->relay->slots;
    int store_socket = slots[task_slot(task->index, SLOT_STDIN_STORE_SOCKET)];
    if (task->has_pty)
        task->stdin_fd = slots[task_slot(task->index, SLOT_STDOUT)];
    else if (task->stdin_fd < 0 && store_socket >= 0)
        task->stdin_fd = fd_store_socket_copy_content(store_socket);
    ev_io_init(&task->stdin_writable, on_writable, task->stdin_fd, EV_WRITE);
}

void input_close(struct task_io *task)
{
    bool held_peers_up = ev_is_active(&task->stdin_writable);
    close_stdin(task);
    if (held_peers_up)
        deliver_all(task->relay);
}

void input_finish_transit(struct relay *relay)
{
    if (relay->ledger.head->transit.size > 0)
        finish_transit(relay);
}

void input_recover(struct relay *relay)
{
    counted_discard(relay); /* what was loaded, and not yet noted */
    if (!check_frames(&relay->srun))
        peer_lose(&relay->srun, EPROTO);
    deliver_all(relay);
}
