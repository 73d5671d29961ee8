/* Slurm's releases by name, for people. */
#pragma once

#include "proto/types.h"

/* The release that brought a dialect from DIALECT_OLDEST to DIALECT_NEWEST, such as "22.05". */
static inline const char *release_name(enum dialect dialect)
{
    static const char *const names[] = { "20.11", "21.08", "22.05", "23.02", "23.11",
                                         "24.05", "24.11", "25.05", "25.11", "26.05" };
    _Static_assert(COUNT_OF(names) == DIALECT_NEWEST - DIALECT_OLDEST + 1, "one for each");
    return names[dialect - DIALECT_OLDEST];
}
