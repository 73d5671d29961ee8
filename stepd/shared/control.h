/*
 * The control channel between the daemon and a shepherd: a SOCK_SEQPACKET socket on which neither
 * side ever waits. A released format, like the records: a side skips kinds that it does not know.
 */
#pragma once

#include "stepd/shared/facts.h"

#include <ev.h>

/* Where a new shepherd finds its first connection. */
enum {
    CONTROL_FD = 3
};

enum control_kind {
    /* either way */
    CONTROL_RECORDS = 1,
    /* from the daemon */
    CONTROL_BEGIN,  /* all that is known has been sent: launch, or adopt */
    CONTROL_NOTICE, /* bytes: a line for the step's stderr */
    CONTROL_PING,
    /* from the shepherd */
    CONTROL_HELLO, /* fd: its pidfd; number: whether the tasks are its children */
    CONTROL_PONG,
    /* either way: the daemon keeps a copy of each descriptor of a stream, for an adopter */
    CONTROL_HOLD,    /* fd; number: its slot */
    CONTROL_RELEASE, /* number: the slot */
    /* from the daemon */
    CONTROL_ATTACH, /* bytes: struct control_attach, then the key */
    /* from the shepherd */
    CONTROL_SYNCED, /* the result is in the journal, and on the disk */
};

struct control_attach {
    char address[48];
    uint16_t port, dialect;
};

enum {
    CONTROL_MAX_BYTES = 4096,
    TASK_EPILOG_MAX_TEXT = 3072, /* from its hook; the relay has room for little more */
};

struct control_message {
    enum control_kind kind;
    uint32_t number;
    const void *bytes;
    size_t size;
    int fd; /* -1 for none. Sending leaves it open; a receiver that wants it uses take_fd */
};

#define CONTROL(...) (&(struct control_message){ .kind = __VA_ARGS__, .fd = -1 })

struct channel {
    /* A callback may close the channel, but not free it. */
    void (*received)(struct channel *channel, struct control_message *message);
    void (*hung_up)(struct channel *channel);
    void (*caught_up)(struct channel *channel); /* optional: nothing is queued any more */

    ev_io reader, writer;
    struct queued_message *queue;
};

void channel_open(struct channel *channel, int fd);
bool channel_is_open(const struct channel *channel);
/* Sends now or queues. Returns false if the other side is gone, or too far behind for a notice or
 * an sattach. */
bool channel_send(struct channel *channel, const struct control_message *message);
bool channel_send_records(struct channel *channel, const uint8_t *records, size_t size);
/* Handles all that has arrived, without waiting for the loop. */
void channel_receive(struct channel *channel);
void channel_close(struct channel *channel);
