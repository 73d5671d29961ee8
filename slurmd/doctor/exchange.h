/* One request to a controller and its reply, the blocking way. Nothing acts on the reply, so it is
 * taken unverified: a wrong clock could not be told otherwise. */
#pragma once

#include "proto/frame.h"

struct exchange {
    struct buf bytes;
    struct frame *reply;
};

/* Sends a request without fields of its own. The code is ENODATA if the controller hangs up. */
int exchange_run(struct exchange *exchange, const union address *address, enum dialect dialect,
                 enum msg_type type, struct err *err);
void exchange_clear(struct exchange *exchange);

#define AUTO_EXCHANGE __attribute__((cleanup(exchange_clear)))
