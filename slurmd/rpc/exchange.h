/* One request to a controller and its reply, the blocking way, for where there is no loop. */
#pragma once

#include "proto/auth.h"

#include <netdb.h>

struct exchange {
    struct auth_options munge;
    uid_t reader;    /* of the request's credential */
    int seconds;     /* for each wait */
    const void *msg; /* NULL for a request without fields of its own */

    struct buf bytes;
    struct frame *reply; /* its credential is not checked */
};

/* Sends the request to the first of `addresses` that takes a connection. */
int exchange_run(struct exchange *exchange, const struct addrinfo *addresses, enum dialect dialect,
                 enum msg_type type, struct err *err);
void exchange_clear(struct exchange *exchange);

#define AUTO_EXCHANGE __attribute__((cleanup(exchange_clear)))
