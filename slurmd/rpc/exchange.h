/* One request to a controller and its reply, the blocking way, for where there is no loop. */
#pragma once

#include "proto/auth.h"

#include <netdb.h>

struct exchange {
    struct auth_options auth;
    uid_t reader;    /* of the request's credential */
    int seconds;     /* for each wait */
    const void *msg; /* NULL for a request without fields of its own */

    struct buf bytes;
    struct frame *reply; /* its credential is not checked yet */
};

/* Sends the request to the first of `addresses` that takes a connection. */
int exchange_run(struct exchange *exchange, const struct addrinfo *addresses, enum dialect dialect,
                 enum msg_type type, struct err *err);
/* Checks the reply's dialect and its credential. One that may go unsigned counts as root's. */
int exchange_verify(const struct exchange *exchange, enum dialect asked, uid_t *sender,
                    struct err *err);
void exchange_clear(struct exchange *exchange);

/* Between the tries of a start that cannot go on without an answer. Each pause is longer. */
void exchange_pause(const char *awaited, const struct err *why);

#define AUTO_EXCHANGE __attribute__((cleanup(exchange_clear)))
