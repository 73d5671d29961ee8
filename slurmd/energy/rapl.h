/* Intel's counters of energy, through /dev/cpu/N/msr as stock reads them. */
#pragma once

#include "common/base.h"
#include "common/err.h"

enum {
    RAPL_MAX_PACKAGES = 64,
    RAPL_MAX_COUNTERS = 2 * RAPL_MAX_PACKAGES
};

/* All zeroes has yet to look at the machine. */
struct rapl {
    size_t package_count;
    uint32_t cpus[RAPL_MAX_PACKAGES]; /* one of each */
    bool has_fixed_memory_unit;
};

struct rapl_counter {
    uint32_t ticks;
    double joules_per_tick;
};

/* Each package's, and its memory's if it has one. Returns how many. */
ssize_t rapl_read(struct rapl *rapl, struct rapl_counter counters[RAPL_MAX_COUNTERS],
                  struct err *err);
