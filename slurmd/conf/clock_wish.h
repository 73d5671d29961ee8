/* The frequencies that a site or a user asks for, in Slurm's numbers. 0 asks for nothing. */
#pragma once

#include "common/base.h"
#include "common/err.h"

/* In place of a number. */
#define CLOCK_LOW UINT32_C(0x80000001)
#define CLOCK_MEDIUM UINT32_C(0x80000002)
#define CLOCK_HIGH UINT32_C(0x80000003)
#define CLOCK_BELOW_HIGH UINT32_C(0x80000004)

#define GOVERNOR_USERSPACE UINT32_C(0x80800000)

struct cpu_clocks {
    uint32_t least, most; /* kHz */
    uint32_t governor;
};

struct gpu_clocks {
    uint32_t graphics, memory; /* MHz */
    bool verbose;
};

/* "high,memory=877,verbose". Changes only what the text names, and what comes before a mistake. */
int gpu_clocks_parse(struct gpu_clocks *clocks, const char *text, struct err *err);

/* The kernel's name for it, or NULL. */
const char *governor_name(uint32_t governor);

/* One of the `choices`, which it sorts and of which there are some. A number is rounded up. */
uint32_t clock_choose(uint32_t wish, uint32_t *choices, size_t count, bool medium_rounds_up);
