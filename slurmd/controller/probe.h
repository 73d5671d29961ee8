/* Carries out the search of slurmd/rpc/dialect_search.h from the loop, with pings. */
#pragma once

#include "slurmd/rpc/call.h"

/* From the loop. Either `failure` is NULL and `found` is supported, or it says why there is none.
 */
typedef void probe_done(void *context, enum dialect found, const struct err *failure);

/* Pings `host`, first in the dialect that is `likely`. */
void probe_start(const char *host, enum dialect likely, probe_done *done, void *context);

/* How a message with this body gets to the controller at `host`. The caller adds `done`. */
struct call_plan plan_for_controller(const char *host, enum dialect dialect, enum msg_type type,
                                     struct bytes body);
