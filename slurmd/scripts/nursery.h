/* The daemon's link to the nursery: the drover-stepd that forks each step's first shepherd. */
#pragma once

#include "common/err.h"

/* Starts a nursery if need be. Returns the daemon's end of the shepherd's control channel. */
int nursery_order(const char *spec_path, struct err *err);
/* The nursery fills the orders that it has, and exits. The next order starts another. */
void nursery_retire(void);
/* The same, but waits briefly for the exit. */
void nursery_stop(void);
