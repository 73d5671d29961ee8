/* Connections to the steps' sockets. Any local user can make one, so all about them is bounded. */
#pragma once

#include "cgroup/step_id.h"

/* How many descriptors they may hold. */
size_t stepsock_client_limit(void);

/* Takes over the descriptor. */
void stepsock_admit(int fd, struct step_id step);
