/* A request that has come in: from its frame, through admission, to its one reply. */
#pragma once

#include "proto/msg.h"
#include "slurmd/rpc/auth_job.h"
#include "slurmd/rpc/frame_io.h"

struct request {
    /* For handlers. The request lives until its handler has answered it and returned. */
    struct frame *frame;
    void *body; /* the struct that enum msg_type names */
    uid_t uid;  /* of the sender, by its credential */
    union address peer;
    double arrived_at; /* by the monotonic clock */
    /* Optional: learns whether the reply went to a sender that was still waiting for it. */
    void (*replied)(void *context, bool in_time);
    void *context;

    struct frame_io io;
    struct buf received;
    struct auth_job auth;
    bool expects_reply, answered, forwarding;
    struct frame reply;
    struct buf reply_body;
    ev_timer closing;
    struct request *prev, *next; /* if it is a user's */
};

/* Takes over a connection, and the frame that was read from it. */
void request_admit(int fd, union address peer, struct buf frame);

size_t request_count(void);
/* Whether so much waits to be verified that new connections should wait in the kernel. */
bool request_backlog_is_full(void);

/* A handler calls exactly one of these, at once or later. */
void request_reply(struct request *request, enum msg_type type, const void *msg);
void request_reply_rc(struct request *request, int rc);
/* Also logs the reason. */
void request_refuse(struct request *request, int rc, const char *format, ...) PRINTF(3);

/* Logs why something from `peer` was turned away, within a rate limit. */
void log_refusal(const union address *peer, const char *what, const char *reason);
