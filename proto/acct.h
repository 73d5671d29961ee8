/* The accounting block, which sstat and sacct show. */
#pragma once

#include "proto/types.h"

/* A trackable resource, such as "cpu" or "gres" with the name "gpu". */
struct tres {
    uint32_t id;
    const char *type, *name;
    uint64_t count, allocated_seconds;
};

struct tres_list {
    ARRAY_OF(struct tres);
};

/* One item for each TRES; INFINITE64 where nothing was measured. */
struct acct_columns {
    struct u64s max, max_node, max_task, min, min_node, min_task, total;
};

struct acct {
    uint64_t user_seconds, system_seconds;
    uint32_t user_micros, system_micros;
    uint32_t cpu_frequency;
    uint64_t energy_joules;
    struct u32s tres_ids;
    struct tres_list tres;
    struct acct_columns in, out;
};

enum acct_measure {
    ACCT_CPU_MILLIS,
    ACCT_RSS_BYTES,
    ACCT_VIRTUAL_BYTES,
    ACCT_MAJOR_FAULTS,
    ACCT_READ_BYTES,
    ACCT_WRITTEN_BYTES,
    ACCT_GPU_BYTES,
    ACCT_GPU_PERCENT,
    ACCT_JOULES,
    ACCT_WATTS,
    ACCT_MEASURES,
};

/* One measure over some tasks. Nodes are ranks in the step, and tasks are global ids. */
struct acct_spread {
    bool known;
    uint64_t max, min, total;
    uint32_t max_node, max_task, min_node, min_task;
};

/* The same facts, free of any controller's TRES order. All zeroes is "nothing yet". */
struct acct_figures {
    uint64_t user_micros, system_micros;
    struct acct_spread of[ACCT_MEASURES];
    bool lacks_energy; /* a node that measures it could not, so no sum is true */
};

/* Counts in one task's `value`. */
void acct_add_task(struct acct_figures *figures, enum acct_measure measure, uint64_t value,
                   uint32_t node, uint32_t task);
void acct_merge(struct acct_figures *into, const struct acct_figures *from);

/*
 * Lays figures out for the controller whose registration reply listed `tres`, which must outlive
 * the result. Free it with arena_free(). An empty list gives NULL, which is sent as "no figures":
 * the controller would read past the end of shorter arrays than its own.
 */
struct acct *acct_from_figures(const struct acct_figures *figures, const struct tres_list *tres);

/* The reverse. `acct` may be NULL. */
struct acct_figures acct_to_figures(const struct acct *acct, const struct tres_list *tres);
