/* One CPU's frequency, through the kernel's cpufreq. Any thread may use it. */
#pragma once

#include "common/cpu_mask.h"
#include "slurmd/conf/clock_wish.h"

struct cpufreq_wish {
    struct cpu_mask cpus;
    struct cpu_clocks clocks;
};

/*
 * Follows the first wish for the CPU, or for one that shares its clock; with none, puts it back.
 * What a setting was before is kept in `folder`, for as long as it is changed.
 */
int cpufreq_apply(unsigned cpu, const struct cpufreq_wish *wishes, size_t count, const char *folder,
                  struct err *err);
