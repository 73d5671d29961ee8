/* A request to another node of the cluster, by its name. */
#pragma once

#include "proto/msg.h"
#include "slurmd/rpc/call.h"

/* Returns false, and never calls `done`, if slurm.conf has no such node. The message is copied. */
bool peer_call(const char *name, enum dialect dialect, enum msg_type type, const void *msg,
               call_done *done, void *context);
