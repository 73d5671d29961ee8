/* What srun, sattach and labelled files are sent. An adopter gets the same bytes again. */
#include "stepd/stdio/parts.h"

#include <string.h>

static void add_header(struct byte_queue *out, struct stdio_header header)
{
    uint8_t encoded[STDIO_HEADER_SIZE];
    stdio_header_encode(&header, encoded);
    queue_add(out, encoded, sizeof(encoded));
}

static void add_stream_header(struct byte_queue *out, const struct stream *stream, size_t size)
{
    const struct task_io *task = stream->task;
    add_header(out, (struct stdio_header){ stream->kind, task->global_id, task->index, size });
}

/* As under stock, sattach also sees what goes to labelled files. */
static bool is_announced(const struct stream *stream, bool guest)
{
    return stream->route == RELAY_SRUN || (guest && stream->route == RELAY_FILE);
}

void render_greeting(struct byte_queue *out, const struct relay *relay, const struct relay_peer *to,
                     bool guest)
{
    struct stdio_greeting greeting = { to->dialect, to->node_rank, .key_size = to->key_size };
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++) {
        greeting.stdout_streams += is_announced(&task->streams[0], guest);
        greeting.stderr_streams += is_announced(&task->streams[1], guest);
    }
    /* srun hangs up when its last stream ends, which tells us that no more stdin will come. */
    if (greeting.stdout_streams + greeting.stderr_streams == 0)
        greeting.stdout_streams = 1;

    uint8_t encoded[STDIO_GREETING_SIZE];
    stdio_greeting_encode(&greeting, encoded);
    queue_add(out, encoded, sizeof(encoded));
    queue_add(out, to->key, to->key_size);
}

void render_ends(struct byte_queue *out, const struct relay *relay, bool guest)
{
    size_t before = out->size;
    for (uint32_t index = 0; index < 2 * relay->task_count; index++)
        if (is_announced(stream_at(relay, index), guest))
            add_stream_header(out, stream_at(relay, index), 0);
    if (out->size == before)
        add_header(out, (struct stdio_header){ .kind = STDIO_STDOUT });
}

void render_test_reply(struct byte_queue *out)
{
    add_header(out, (struct stdio_header){ .kind = STDIO_CONNECTION_TEST });
}

/* srun interleaves tasks and adds labels between frames, so one ends with a line if it can. */
static size_t first_frame_size(const uint8_t *text, size_t size)
{
    if (size <= STDIO_MAX_DATA)
        return size;
    const uint8_t *newline = memrchr(text, '\n', STDIO_MAX_DATA);
    return newline ? newline + 1 - text : STDIO_MAX_DATA;
}

void render_frames(struct byte_queue *out, const struct stream *stream, const uint8_t *text,
                   size_t size)
{
    for (size_t at = 0, part; at < size; at += part) {
        part = first_frame_size(text + at, size - at);
        add_stream_header(out, stream, part);
        queue_add(out, text + at, part);
    }
}

/* Like srun, this breaks a line that is longer than a frame and ends one that has no newline. */
void render_labelled(struct byte_queue *out, const struct stream *stream, const uint8_t *text,
                     size_t size)
{
    const struct relay *relay = stream->task->relay;
    char label[16];
    int label_size = snprintf(label, sizeof(label), "%*u: ", MIN(MAX(relay->label_width, 0), 10),
                              stream->task->global_id + relay->label_offset);

    for (size_t at = 0, part; at < size; at += part) {
        part = MIN(size - at, STDIO_MAX_DATA);
        const uint8_t *newline = memchr(text + at, '\n', part);
        if (newline)
            part = newline + 1 - (text + at);
        queue_add(out, label, label_size);
        queue_add(out, text + at, part);
        if (!newline)
            queue_add(out, "\n", 1);
    }
}
