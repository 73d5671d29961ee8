/* A request to another node. The controller is asked where it is, if nothing else says so. */
#pragma once

#include "proto/msg.h"
#include "slurmd/rpc/call.h"

/* The code of the failure for a name that nobody knows. */
enum {
    NO_SUCH_NODE = ENXIO
};

struct node_call {
    const char *node;
    const struct strv *peers; /* or NULL */
    enum dialect dialect;
    enum msg_type type;
    const void *msg;
    uid_t reader;
    call_done *done; /* always from the loop */
    void *context;
};

/* It keeps no pointer but the context. */
void node_call(const struct node_call *plan);
