/*
 * Carries one batch of output from a task to its destination. Each step can be repeated from the
 * ledger until the COMMIT that ends it, which is all that recovery does.
 */
#include "stepd/stdio/parts.h"

#include "common/log.h"
#include "stepd/stdio/counted.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool goes_to_file(const struct relay *relay, const struct batch *batch)
{
    return (batch->kind == BATCH_OUTPUT || batch->kind == BATCH_NOTICES) &&
           stream_at(relay, batch->stream)->route == RELAY_FILE;
}

static int file_of(const struct relay *relay, const struct batch *batch)
{
    return stream_at(relay, batch->stream)->file;
}

/* A FIFO has no position. Its batch's `base` is this, with the bytes sent and the bytes loaded. */
static const uint64_t COUNTED = UINT64_C(1) << 63;
enum {
    SENT_SHIFT = 31
};

static bool is_counted(const struct batch *batch)
{
    return batch->base >> 62 == COUNTED >> 62;
}

/* Returns how much of the batch the FIFO has had. */
static uint64_t finish_counting(struct relay *relay, struct batch *batch)
{
    uint64_t loaded = batch->base % (1U << SENT_SHIFT),
             sent = (batch->base - COUNTED) >> SENT_SHIFT;
    if (loaded)
        sent += loaded - counted_left(relay);
    COMMIT(batch->base, COUNTED + (sent << SENT_SHIFT));
    counted_discard(relay);
    return sent;
}

static int flush_fifo(struct relay *relay, struct batch *batch)
{
    struct outlet *fifo = &relay->file;
    while (fifo->queue.size > 0) {
        uint64_t before = (batch->base - COUNTED) >> SENT_SHIFT;
        ssize_t size = counted_load(relay, fifo->queue.data, fifo->queue.size);
        if (size < 0)
            return -1;
        COMMIT(batch->base, batch->base + size);
        int code = counted_send(relay, fifo->writable.fd, size);
        queue_drop_front(&fifo->queue, finish_counting(relay, batch) - before);
        if (code == EAGAIN)
            ev_io_start(relay->loop, &fifo->writable);
        if ((errno = code))
            return code == EAGAIN ? 0 : -1;
    }
    ev_io_stop(relay->loop, &fifo->writable);
    return 0;
}

static void flush_file(struct relay *relay)
{
    struct batch *batch = &relay->ledger.head->batch;
    if ((is_counted(batch) ? flush_fifo(relay, batch) : outlet_flush(relay->loop, &relay->file)) ==
        0)
        return;
    struct stream *stream = stream_at(relay, relay->ledger.head->batch.stream);
    if (!stream->file_failed)
        log_warning("task %u loses output: write to its file: %m", stream->task->global_id);
    stream->file_failed = true;
    outlet_clear(relay->loop, &relay->file);
}

static void on_file_writable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct relay *relay = CONTAINER_OF(watcher, struct relay, file.writable);
    flush_file(relay);
    relay_wake(relay);
}

void batch_init(struct relay *relay)
{
    ev_init(&relay->file.writable, on_file_writable);
}

static void render(struct relay *relay, const struct batch *batch, struct byte_queue *out)
{
    if (batch->kind == BATCH_TEST_REPLY) {
        render_test_reply(out);
    } else if (batch->kind == BATCH_ENDS) {
        render_ends(out, relay, false);
        guests_send_ends(relay);
    } else {
        const struct stream *stream = stream_at(relay, batch->stream);
        const uint8_t *text = relay->ledger.text + batch->begin;
        render_frames(out, stream, text, batch->cut - batch->begin);
        guests_send(relay, out);
        if (stream->route == RELAY_FILE) {
            queue_clear(out);
            render_labelled(out, stream, text, batch->cut - batch->begin);
        }
    }
}

/* Writes the batch but for its first `already` bytes. */
static void transmit(struct relay *relay, const struct batch *batch, uint64_t already)
{
    bool to_file = goes_to_file(relay, batch);
    struct byte_queue *queue = to_file ? &relay->file.queue : &relay->srun.outlet.queue;
    render(relay, batch, queue);
    queue_drop_front(queue, already);

    if (to_file && file_of(relay, batch) >= 0) {
        ev_io_set(&relay->file.writable, file_of(relay, batch), EV_WRITE);
        flush_file(relay);
    } else if (!to_file && relay->srun.state == PEER_OPEN) {
        peer_flush(&relay->srun);
    } else {
        queue_clear(queue);
    }
}

static uint64_t base_in(int file)
{
    off_t end = lseek(file, 0, SEEK_END);
    struct stat kind;
    return end < 0 && fstat(file, &kind) == 0 && S_ISFIFO(kind.st_mode) ? COUNTED : (uint64_t)end;
}

static void send_batch(struct relay *relay)
{
    struct batch *batch = &relay->ledger.head->batch;
    batch->base =
        goes_to_file(relay, batch) ? base_in(file_of(relay, batch)) : relay->srun.outlet.written;
    COMMIT(batch->phase, BATCH_SENDING);
    transmit(relay, batch, 0);
}

static ssize_t move(int from, int to)
{
    return splice(from, NULL, to, NULL, BATCH_MOST, SPLICE_F_NONBLOCK);
}

ssize_t batch_take(struct relay *relay, const struct stream *stream)
{
    struct batch *batch = &relay->ledger.head->batch;
    int memory = relay->slots[SLOT_LEDGER];
    batch->kind = BATCH_OUTPUT;
    batch->stream = stream_index(stream);
    lseek(memory, ledger_intake(&relay->ledger), SEEK_SET);
    COMMIT(batch->phase, BATCH_TAKING);

    if (stream->ended)
        return 0;
    if (!stream->from_terminal)
        return move(stream->readable.fd, memory);
    /* splice needs a pipe at one end. */
    ssize_t size = move(stream->readable.fd, relay->slots[SLOT_SCRATCH_IN]);
    return size > 0 ? move(relay->slots[SLOT_SCRATCH_OUT], memory) : size;
}

static uint8_t *partial_line(const struct ledger *ledger)
{
    return ledger->partials + (size_t)ledger->head->batch.stream * STDIO_MAX_DATA;
}

/* How much of the text's end waits for its newline. Whole frames of a long line do not. */
static size_t unfinished_size(const uint8_t *text, size_t size)
{
    const uint8_t *newline = memrchr(text, '\n', size);
    return (newline ? (size_t)(text + size - newline - 1) : size) % STDIO_MAX_DATA;
}

void batch_send_taken(struct relay *relay, size_t size, bool with_partial_line)
{
    struct ledger *ledger = &relay->ledger;
    struct batch *batch = &ledger->head->batch;
    size_t earlier = ledger->partial_sizes[batch->stream];
    batch->begin = STDIO_MAX_DATA - earlier;
    batch->cut = batch->end = STDIO_MAX_DATA + size;
    memcpy(ledger->text + batch->begin, partial_line(ledger), earlier);

    if (!with_partial_line && !relay->unbuffered && !stream_at(relay, batch->stream)->task->has_pty)
        batch->cut -= unfinished_size(ledger->text + batch->begin, earlier + size);
    send_batch(relay);
}

void batch_send_notices(struct relay *relay, const struct stream *stream)
{
    struct ledger *ledger = &relay->ledger;
    struct ledger_head *head = ledger->head;
    size_t size = head->notices_added - head->notices_sent;
    ring_read(ledger->notices, NOTICES_SIZE, head->notices_sent, ledger->text, size);
    head->batch.kind = BATCH_NOTICES;
    head->batch.stream = stream_index(stream);
    head->batch.begin = 0;
    head->batch.cut = size;
    head->batch.notices_end = head->notices_added;
    send_batch(relay);
}

void batch_send_control(struct relay *relay, enum batch_kind kind)
{
    relay->ledger.head->batch.kind = kind;
    send_batch(relay);
}

bool batch_finish(struct relay *relay)
{
    struct ledger *ledger = &relay->ledger;
    struct batch *batch = &ledger->head->batch;
    if (batch->phase == BATCH_IDLE)
        return true;
    if (relay->srun.outlet.queue.size > 0 || relay->file.queue.size > 0)
        return false;

    switch (batch->kind) {
    case BATCH_OUTPUT:
        memcpy(partial_line(ledger), ledger->text + batch->cut, batch->end - batch->cut);
        ledger->partial_sizes[batch->stream] = batch->end - batch->cut;
        break;
    case BATCH_NOTICES:
        COMMIT(ledger->head->notices_sent, batch->notices_end);
        break;
    case BATCH_TEST_REPLY:
        ledger->head->test_owed = false;
        break;
    case BATCH_ENDS:
        ledger->head->ended = true;
        break;
    }
    COMMIT(batch->phase, BATCH_IDLE);
    return true;
}

void batch_recover(struct relay *relay)
{
    struct batch *batch = &relay->ledger.head->batch;
    if (batch->phase == BATCH_SENDING && is_counted(batch)) {
        transmit(relay, batch, finish_counting(relay, batch));
    } else if (batch->phase == BATCH_TAKING) {
        int memory = relay->slots[SLOT_LEDGER];
        move(relay->slots[SLOT_SCRATCH_OUT], memory);
        batch_send_taken(relay, lseek(memory, 0, SEEK_CUR) - ledger_intake(&relay->ledger), false);
    } else if (batch->phase == BATCH_SENDING) {
        uint64_t position = goes_to_file(relay, batch)
                                ? (uint64_t)lseek(file_of(relay, batch), 0, SEEK_CUR)
                                : relay->srun.outlet.written;
        transmit(relay, batch, position > batch->base ? position - batch->base : 0);
    }
}
