/* Takes the node out of service, for a fault that every next job would meet too. */
#pragma once

#include "common/base.h"
#include "common/err.h"

void drain_node(const char *reason);
void drain_node_for(const struct err *fault);
/* This also requeues a job that waits for the node. */
void drain_set_down(const char *reason);
/* For processes that outlast SIGKILL. False lifts that drain, and no other. */
void drain_while_stuck(bool has_stuck_process);
