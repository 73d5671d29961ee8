/*
 * One connection to the diagnostic socket: a request a line, answered in turn
 * (man/drover-socket.7).
 */
#pragma once

#include "slurmd/diag/json.h"

#include <ev.h>

enum {
    MAX_REQUEST_BYTES = 1024
};

struct client {
    uid_t uid;
    bool privileged;

    void (*refill)(struct client *client);
    void *stream; /* freed with the client */

    ev_io io;
    ev_timer deadline;
    char input[MAX_REQUEST_BYTES];
    size_t input_size;
    char *output;
    size_t output_size, output_sent;
    bool closing; /* once the output has gone */
    struct client *prev, *next;
};

/* Takes over a new connection, or refuses it if its user has too many. */
void client_admit(int fd);

/* Counts a request. Those over Slurm's port count too. */
bool client_asks_too_often(uid_t uid);

static inline bool client_may_see(const struct client *client, uid_t owner)
{
    return client->privileged || client->uid == owner;
}

/* A command calls one of these, at once or later. Until then its client stays alive. */
void client_reply(struct client *client, const json_t *reply);
void client_refuse(struct client *client, const char *code, const char *format, ...) PRINTF(3);

/* For an answer of many lines: `refill` is called whenever all that was sent has gone out. */
void client_begin_stream(struct client *client, void (*refill)(struct client *), void *stream);
/* After what is sent next, another request is read. */
void client_end_stream(struct client *client);
/* Calls `refill` soon for each stream that is idle. */
void client_wake_streams(void);
