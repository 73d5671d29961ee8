/* A rate limit that allows a burst. All zeroes is one that has not been used. */
#pragma once

#include "common/loop.h"

struct quota {
    double restored_at;
};

/* Whether there is room for one more, of `burst` at once and then one every `seconds`. */
static inline bool quota_take(struct quota *quota, unsigned burst, double seconds)
{
    double now = monotonic_seconds();
    if (quota->restored_at > now + (burst - 1) * seconds)
        return false;
    quota->restored_at = MAX(quota->restored_at, now) + seconds;
    return true;
}
