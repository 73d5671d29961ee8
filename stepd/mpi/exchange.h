/* One use of a connection: write any bytes, then read until the other side closes. */
#pragma once

#include "proto/buf.h"

/* `error` is an errno value or 0. `reply` lives until it returns. */
typedef void exchange_done(void *context, struct bytes reply, int error);

/* Takes over `fd`, which may still be connecting. `request` must live until `done`. */
void exchange_start(int fd, struct bytes request, exchange_done *done, void *context);
