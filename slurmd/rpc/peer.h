/* Other nodes of the cluster, by name: where they listen, and a request to one. */
#pragma once

#include "proto/msg.h"
#include "proto/peers.h"
#include "slurmd/rpc/call.h"

/*
 * From `peers`, which the controller has signed, or else from slurm.conf. `peers` and `name` may be
 * NULL.
 */
bool peer_find_address(const struct strv *peers, const char *name, struct peer_address *address);
/* Whether only the controller can say where the node is now. */
bool peer_is_unplaced(const struct strv *peers, const char *name);

/* Returns false, and never calls `done`, if the node is not known. The body is copied. */
bool peer_call(const struct strv *peers, const char *name, const struct frame *frame, uid_t reader,
               call_done *done, void *context);
