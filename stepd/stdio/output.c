/*
 * Decides whose output goes next. Streams take turns, a batch each, and none is read while the
 * last batch waits for its reader: that holds the tasks back.
 */
#include "stepd/stdio/parts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

/* FIONREAD misses most of what a terminal holds. Linux buffers less than this. */
enum {
    TERMINAL_MOST = 256 * KIB
};

static void enqueue(struct relay *relay, struct stream *stream)
{
    if (!stream->queued)
        TAILQ_INSERT_TAIL(&relay->turns, stream, turn);
    stream->queued = true;
    relay_wake(relay);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct stream *stream = CONTAINER_OF(watcher, struct stream, readable);
    if (stream->queued)
        ev_io_stop(loop, watcher);
    enqueue(stream->task->relay, stream);
}

static void listen_to(struct stream *stream)
{
    struct relay *relay = stream->task->relay;
    bool lacks_file = stream->route == RELAY_FILE && stream->file < 0;
    if (stream->ended || lacks_file || relay->finishing)
        ev_io_stop(relay->loop, &stream->readable);
    else
        ev_io_start(relay->loop, &stream->readable);
}

void output_watch(struct stream *stream)
{
    struct relay *relay = stream->task->relay;
    int fd = relay->slots[task_slot(stream->task->index, (int)stream->kind)];
    ev_io_init(&stream->readable, on_readable, fd, EV_READ);
    stream->ended = fd < 0 || relay->ledger.head->ending;
    listen_to(stream);
}

void relay_set_file(struct relay *relay, uint32_t task, int stream, int fd)
{
    struct stream *labelled = &relay->tasks[task].streams[stream - STDOUT_FILENO];
    fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK); /* it may be a FIFO */
    slots_keep_file(labelled, fd);
    listen_to(labelled);
}

/* A budget, since a background process may go on writing for ever. */
static void flush_stream(struct stream *stream)
{
    int waiting = TERMINAL_MOST;
    if (stream->ended)
        return;
    if (!stream->from_terminal)
        ioctl(stream->readable.fd, FIONREAD, &waiting);
    stream->flush_budget = MAX(waiting, 1);
    enqueue(stream->task->relay, stream);
}

void output_flush(struct task_io *task)
{
    flush_stream(&task->streams[0]);
    flush_stream(&task->streams[1]);
}

bool output_is_flushed(const struct task_io *task)
{
    const struct batch *batch = &task->relay->ledger.head->batch;
    return task->streams[0].flush_budget == 0 && task->streams[1].flush_budget == 0 &&
           (batch->phase == BATCH_IDLE || batch->stream / 2 != task->index);
}

static void serve(struct relay *relay, struct stream *stream)
{
    ssize_t size = batch_take(relay, stream);
    stream->ended = size == 0 || (size < 0 && errno != EAGAIN);
    bool flushing = stream->flush_budget > 0;
    stream->flush_budget = size > 0 ? MAX(stream->flush_budget - size, 0) : 0;
    batch_send_taken(relay, MAX(size, 0), stream->ended || (flushing && !stream->flush_budget));

    listen_to(stream);
    if (stream->flush_budget > 0)
        enqueue(relay, stream);
    if (stream->ended && stream->task->has_pty)
        input_close(stream->task);
}

static const struct stream *notice_stream(const struct relay *relay)
{
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++) {
        if (task->has_pty)
            return &task->streams[0];
        if (task->streams[1].route != RELAY_NONE)
            return &task->streams[1];
    }
    return NULL;
}

bool relay_notice(struct relay *relay, const char *text)
{
    const struct stream *stream = notice_stream(relay);
    struct ledger_head *head = relay->ledger.head;
    if (!stream || head->ending)
        return false;

    const char *newline = stream->task->has_pty ? "\r\n" : "\n";
    size_t size = strlen(text);
    uint64_t end = head->notices_added + size + strlen(newline);
    if (end - head->notices_sent > NOTICES_SIZE)
        return false;
    uint8_t *ring = relay->ledger.notices;
    ring_write(ring, NOTICES_SIZE, head->notices_added, text, size);
    ring_write(ring, NOTICES_SIZE, head->notices_added + size, newline, strlen(newline));
    COMMIT(head->notices_added, end);
    enqueue(relay, &relay->notices);
    return true;
}

void output_resume(struct relay *relay)
{
    batch_recover(relay);
    if (relay->ledger.head->notices_added != relay->ledger.head->notices_sent)
        enqueue(relay, &relay->notices);
    relay_wake(relay);
}

static bool start_next_batch(struct relay *relay)
{
    struct ledger_head *head = relay->ledger.head;
    struct stream *stream = TAILQ_FIRST(&relay->turns);
    if (head->ended)
        return false;

    if (head->test_owed) {
        batch_send_control(relay, BATCH_TEST_REPLY);
    } else if (stream) {
        TAILQ_REMOVE(&relay->turns, stream, turn);
        stream->queued = false;
        if (stream == &relay->notices)
            batch_send_notices(relay, notice_stream(relay));
        else
            serve(relay, stream);
    } else if (relay->finishing) {
        COMMIT(head->ending, true);
        batch_send_control(relay, BATCH_ENDS);
    } else {
        return false;
    }
    return true;
}

void output_pump(struct relay *relay)
{
    if (relay->srun.state == PEER_CONNECTING)
        return;
    while (batch_finish(relay) && !guests_lag(relay) && start_next_batch(relay))
        continue;
}
