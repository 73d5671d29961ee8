/* What rpc/ needs of the layers above it: the routes, and where to say how authentication goes. */
#pragma once

#include "proto/http.h"
#include "proto/msg.h"

struct request;

enum senders {
    FROM_CONTROLLER, /* root and SlurmUser */
    FROM_OWNER,      /* also the user of the job whose step id begins the body */
    FROM_NODES,      /* as FROM_CONTROLLER, but no sign of life from it */
    FROM_ANYONE,     /* the handler checks the credential in the body */
};

struct route {
    enum msg_type type;
    enum senders senders;
    void (*handle)(struct request *request);
    int (*refusal)(const struct request *request, int rc); /* see requests/refusals.h */
    bool one_way; /* the sender reads no reply, so what the handler answers is not sent */
};

enum auth_failure {
    FAILURE_MUNGE_DOWN,
    FAILURE_MUNGE_HUNG,
    FAILURE_WRONG_KEY,
    FAILURE_CLOCK_SKEW,
    FAILURE_REPLAY,
    FAILURE_WRONG_USER,
    FAILURE_PROTOCOL_VERSION,
    FAILURE_BAD_CREDENTIAL,
    FAILURE_END,
};

/* Set before the loop runs. */
extern struct rpc_owner {
    const struct route *(*find_route)(enum msg_type type); /* NULL if it is not served */
    void (*serve)(const struct route *route, struct request *request); /* once it is decoded */
    int (*code_for)(const struct request *request, int rc);            /* that goes on the wire */
    /* Returns whether it is worth a log line. */
    bool (*note_auth_failure)(enum auth_failure kind, const char *peer, const char *detail);
    void (*note_auth_return)(void);
    void (*answer_http)(const struct http_request *request, struct buf *out);
} rpc_owner;
