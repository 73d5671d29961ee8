/* The CPUs on which the daemon runs, where the site reserves some. */
#pragma once

#include "common/err.h"

/*
 * Keeps this process, and what it starts, on the list `cpus`; or, with NULL, lets it go again. Sets
 * `*usual` to the CPUs that tasks must get back, or to NULL. For the main thread only.
 */
int affinity_confine(const char *cpus, char **usual, struct err *err);
