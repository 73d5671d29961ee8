/*
 * Moves a step's stdio between its tasks and srun, in a way that another process can take over
 * at any instant (docs/maintainer/stdio.md). The process must ignore SIGPIPE.
 *
 * Callbacks come from the loop, never from inside a relay_ call, and may call any relay_ function.
 */
#pragma once

#include "common/base.h"
#include "common/err.h"

#include <ev.h>
#include <sys/socket.h>

struct relay;

enum relay_route {
    RELAY_NONE, /* the task opens a file itself */
    RELAY_SRUN,
    RELAY_FILE, /* output only: labelled, to the descriptor given to relay_set_file */
};

struct relay_task {
    uint32_t global_id;
    enum relay_route routes[3]; /* by STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO */
};

/* Where an srun or sattach listens, and how to greet it. */
struct relay_peer {
    struct sockaddr_storage address;
    uint16_t dialect; /* 38 for 22.05 */
    uint32_t node_rank;
    const void *key; /* as on the wire, so with its NUL */
    uint32_t key_size;
};

/* The relay copies what it needs. */
struct relay_plan {
    struct relay_peer srun; /* with port 0, nothing is connected and srun's share is dropped */
    const struct relay_task *tasks;
    uint32_t task_count;
    uid_t uid; /* owns the pipes and terminals, so that a task can open /dev/stdout */
    bool unbuffered;
    int label_width;       /* for RELAY_FILE; srun labels the rest itself */
    uint32_t label_offset; /* added to the global id in a heterogeneous step */

    /* Global task 0 gets a terminal on all three descriptors, whatever its routes. */
    bool pty;
    uint16_t columns, rows;
    struct sockaddr_storage window_address; /* port 0 for none */
};

/* Keeps copies of descriptors in another process. `fd` stays open until its slot is released. */
struct relay_fd_store {
    void (*hold)(void *context, uint32_t slot, int fd);
    void (*release)(void *context, uint32_t slot);
};

struct relay_owner {
    void *context; /* for every callback, the descriptor store's included */
    struct relay_fd_store store;
    /* Once after relay_start, never after relay_adopt. `failure` is NULL on success. */
    void (*connected)(void *context, const struct err *failure);
    /* srun hung up early. As under stock, the tasks run on and their output is dropped. */
    void (*srun_vanished)(void *context);
    /* Answers relay_task_ended: all that the task wrote is on its way, so srun may hear of it. */
    void (*task_flushed)(void *context, uint32_t task);
};

struct relay_held {
    uint32_t slot;
    int fd;
};

/* Makes the pipes and starts to connect. Returns NULL on failure. */
struct relay *relay_start(struct ev_loop *loop, const struct relay_plan *plan,
                          const struct relay_owner *owner, struct err *err);

/*
 * Continues for a process that is dead by now, and owns the descriptors in `held`. If they do not
 * suffice, `*broken` is set and `err` says why; the relay then drops output and still finishes.
 * Repeat relay_task_ended and relay_finish as far as they apply. Returns NULL only if the machine
 * is out of memory or descriptors.
 */
struct relay *relay_adopt(struct ev_loop *loop, const struct relay_plan *plan,
                          const struct relay_owner *owner, const struct relay_held *held,
                          size_t held_count, bool *broken, struct err *err);

/*
 * What local task `task` should dup2 onto 0, 1 and 2: each close-on-exec, or -1 for RELAY_NONE.
 * The task with the terminal still has to call setsid and TIOCSCTTY.
 */
void relay_child_fds(const struct relay *relay, uint32_t task, int fds[3]);

/* Closes those descriptors in this process, once the task is forked. */
void relay_task_forked(struct relay *relay, uint32_t task);

/* Owns `fd`, opened with O_APPEND, for a RELAY_FILE stream. Until then its output waits. */
void relay_set_file(struct relay *relay, uint32_t task, int stream, int fd);

/* Repeats every hold, for a descriptor store that has restarted. */
void relay_hold_all(struct relay *relay);

/* Adds an sattach, which first gets the most recent output. */
int relay_attach(struct relay *relay, const struct relay_peer *peer, struct err *err);

/*
 * Adds `text` and a newline to the first stderr that passes through the relay. Returns false if
 * there is none, if the streams have ended, or if 4 KiB of notices already wait.
 */
bool relay_notice(struct relay *relay, const char *text);

/* Closes the task's stdin and sends what it has written, a partial last line included. */
void relay_task_ended(struct relay *relay, uint32_t task);

/* Sends what the pipes hold now, ends the streams, and calls back once srun has it all. */
void relay_finish(struct relay *relay, void (*finished)(void *context));

/* Releases every slot, so record the step's end first. Before `finished`, it cuts srun off. */
void relay_free(struct relay *relay);
