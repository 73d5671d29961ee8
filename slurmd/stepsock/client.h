/* Connections to the steps' sockets. Any local user can make one, so all about them is bounded. */
#pragma once

#include "stepd/shared/record.h"

/* How many descriptors they may hold. */
enum {
    STEPSOCK_MAX_CLIENTS = 128
};

/* Takes over the descriptor. */
void stepsock_admit(int fd, const struct accepted *step);
/* Whether its next connections have to wait in the kernel. */
bool stepsock_is_crowded(struct step_id step);
