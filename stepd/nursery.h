/* The process from which a node's first shepherds are forked, which spares each an exec. */
#pragma once

#include "common/err.h"

/*
 * Takes the daemon's orders from CONTROL_FD, and exits when that is closed. Returns in each new
 * shepherd: in the shepherds' cgroup, in a new session that it does not lead, and with its own
 * control channel as CONTROL_FD. The result is the path of its step description, or NULL if the
 * nursery itself has failed.
 */
const char *nursery_run(const char *run_dir, struct err *err);
