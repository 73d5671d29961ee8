/* The one table of what the node serves, and who may ask for it. */
#pragma once

#include "slurmd/rpc/request.h"

enum senders {
    FROM_CONTROLLER, /* root and SlurmUser */
    FROM_OWNER,      /* also the user of the job that `job_of` finds in the body */
    FROM_NODES,      /* as FROM_CONTROLLER, but no sign of life from it */
    FROM_ANYONE,     /* the handler checks the credential in the body */
};

struct route {
    enum msg_type type;
    enum senders senders;
    void (*handle)(struct request *request);
    uint32_t (*job_of)(const void *body);
    bool one_way; /* the sender reads no reply, so what the handler answers is not sent */
};

/* NULL for a type that is not served. */
const struct route *dispatch_find(enum msg_type type);
/* For a decoded request. The code in `err` is the one to answer with. */
int dispatch_permits(const struct route *route, const struct request *request, struct err *err);
