/* What the files of the relay share. */
#pragma once

#include "stepd/stdio/ledger.h"
#include "stepd/stdio/outlet.h"
#include "stepd/stdio/relay.h"

#include <sys/queue.h>

/* Every descriptor that an adopter needs has a slot, and stays in it until relay_free. */
enum slot {
    SLOT_LEDGER,
    SLOT_SCRATCH_OUT,
    SLOT_SCRATCH_IN,
    SLOT_SRUN,
    SLOT_WINDOW,
    STEP_SLOTS,
};

/* The first three match the task's descriptor numbers. */
enum task_slot {
    SLOT_STDIN_STORE_SOCKET,
    SLOT_STDOUT,
    SLOT_STDERR,
    SLOT_STDOUT_FILE,
    SLOT_STDERR_FILE,
    TASK_SLOTS,
};

static inline uint32_t task_slot(uint32_t task, enum task_slot which)
{
    return STEP_SLOTS + task * TASK_SLOTS + which;
}

/* A task's stdout or stderr. */
struct stream {
    struct task_io *task;
    enum stdio_kind kind; /* equals the task's descriptor number */
    enum relay_route route;
    int file; /* of RELAY_FILE, once the task has opened it; else -1 */
    bool from_terminal;
    ev_io readable;
    TAILQ_ENTRY(stream) turn;
    bool queued, ended, file_failed;
    ssize_t flush_budget; /* while positive: how much may still predate the request to flush */
};

struct task_io {
    struct relay *relay;
    uint32_t index, global_id;
    bool has_pty, wants_stdin, awaits_flush;
    int child_fds[3];
    int stdin_fd; /* -1 once closed */
    ev_io stdin_writable;
    struct stream streams[2];
};

enum peer_state {
    PEER_GONE,
    PEER_CONNECTING,
    PEER_OPEN,
};

/* srun, or a guest: an sattach. */
struct peer {
    struct relay *relay;
    enum peer_state state;
    ev_io readable;
    struct outlet outlet;
    struct feed *feed;
    uint8_t *ring;
    LIST_ENTRY(peer) link;
};

struct relay {
    struct ev_loop *loop;
    struct relay_owner owner;
    bool unbuffered;
    int label_width;
    uint32_t label_offset;

    struct task_io *tasks;
    uint32_t task_count;
    int *slots;
    uint32_t slot_count;
    struct ledger ledger;

    struct peer srun;
    LIST_HEAD(, peer) peers;  /* those not gone, srun among them */
    struct byte_queue recent; /* frames for the next guest */

    TAILQ_HEAD(, stream) turns;
    struct stream notices; /* only takes turns */
    struct outlet file;
    ev_io window;

    ev_idle wake; /* never started, only fed */
    ev_timer timeout;
    struct err connect_error;
    bool owes_connected, owes_vanished, finishing, heard_input;
    uint32_t flushes_awaited;
    void (*finished)(void *context);
};

static inline struct task_io *tasks_end(const struct relay *relay)
{
    return relay->tasks + relay->task_count;
}

static inline struct stream *stream_at(const struct relay *relay, uint32_t index)
{
    return &relay->tasks[index / 2].streams[index % 2];
}

static inline uint32_t stream_index(const struct stream *stream)
{
    return 2 * stream->task->index + stream->kind - STDIO_STDOUT;
}

static inline uint32_t stream_file_slot(const struct stream *stream)
{
    return task_slot(stream->task->index, SLOT_STDOUT_FILE + stream->kind - STDIO_STDOUT);
}

/* Has the loop move output on and tell the owner what is new, before it next sleeps. */
static inline void relay_wake(struct relay *relay)
{
    ev_feed_event(relay->loop, &relay->wake, EV_CUSTOM);
}

/* slots.c */
void slots_keep(struct relay *relay, uint32_t slot, int fd);
int slots_create_ledger(struct relay *relay, struct err *err);
int slots_create_channels(struct task_io *task, uid_t uid, struct err *err);
int slots_take_over(struct relay *relay, const struct relay_held *held, size_t count,
                    struct err *err);
void slots_keep_file(struct stream *stream, int fd);
void slots_release_all(struct relay *relay);

/* peer.c */
int peer_connect_srun(struct relay *relay, const struct relay_peer *srun, struct err *err);
void peer_adopt_srun(struct relay *relay);
void peer_flush(struct peer *peer);
/* `code` is an errno value, or 0 for a hang-up. Frees a guest. */
void peer_lose(struct peer *peer, int code);
void guests_send(struct relay *relay, const struct byte_queue *frames);
void guests_send_ends(struct relay *relay);
bool guests_lag(const struct relay *relay);
void guests_drop_lagging(struct relay *relay);

/* render.c */
void render_greeting(struct byte_queue *out, const struct relay *relay, const struct relay_peer *to,
                     bool guest);
void render_ends(struct byte_queue *out, const struct relay *relay, bool guest);
void render_test_reply(struct byte_queue *out);
void render_frames(struct byte_queue *out, const struct stream *stream, const uint8_t *text,
                   size_t size);
void render_labelled(struct byte_queue *out, const struct stream *stream, const uint8_t *text,
                     size_t size);

/* batch.c */
void batch_init(struct relay *relay);
/* Returns what the stream's read returned. */
ssize_t batch_take(struct relay *relay, const struct stream *stream);
void batch_send_taken(struct relay *relay, size_t size, bool with_partial_line);
void batch_send_notices(struct relay *relay, const struct stream *stream);
void batch_send_control(struct relay *relay, enum batch_kind kind);
/* Returns false while the batch under way waits for its destination. */
bool batch_finish(struct relay *relay);
void batch_recover(struct relay *relay);

/* output.c */
void output_watch(struct stream *stream);
void output_resume(struct relay *relay);
void output_flush(struct task_io *task);
bool output_is_flushed(const struct task_io *task);
void output_pump(struct relay *relay);

/* input.c */
void input_watch(struct task_io *task);
void input_close(struct task_io *task);
void input_receive(struct peer *peer);
void input_finish_transit(struct relay *relay);
void input_recover(struct relay *relay);

/* window.c */
int window_open(struct task_io *task, const struct relay_plan *plan, struct err *err);
void window_watch(struct task_io *task);
