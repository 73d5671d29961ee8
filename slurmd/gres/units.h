/* Sets of one kind's units, and the variables that name them. */
#pragma once

#include "slurmd/conf/gres.h"

/* Positions in gres_kind.units, in rising order. */
struct units {
    uint32_t count;
    uint16_t items[GRES_MAX_FILES];
};

static inline void units_add(struct units *units, uint32_t unit)
{
    units->items[units->count++] = unit;
}

/* What `held` has of the kind on the job's node `job_rank`, of all types together. */
struct units units_held(const struct gres_kind *kind, const struct gres_list *held,
                        uint32_t job_rank);
/* Whether it names any at all, also such as the node has not found. */
bool units_are_expected(const struct gres_kind *kind, const struct gres_list *held,
                        uint32_t job_rank);

#define ALL_UNITS UINT32_MAX
/* Of shard or mps. Only newer releases tell it for a single GPU. */
uint64_t units_shares_held(const char *name, const struct gres_list *held, uint32_t job_rank,
                           uint32_t unit);
/* 0 to count - 1: how programs number the only devices that they can open. */
struct units units_renumbered(uint32_t count);

/* "0,2", with `prefix` before each number; and "0x5". The caller frees them. */
char *units_list(const struct units *units, const char *prefix);
char *units_mask(const struct units *units);

enum audience {
    FOR_STEP,
    FOR_JOB,
    FOR_PROLOG, /* or epilog */
};

/*
 * Names `units` to the user, and `seen`, the same as the program numbers them, to its libraries.
 * Where nothing is renumbered, `seen` is `units` itself. Unsets the variables if there are none.
 */
void units_set_variables(struct strv *env, const struct gres_kind *kind, enum audience audience,
                         const struct units *units, const struct units *seen);
void units_set_mps_variable(struct strv *env, const struct gres_kind *gpu,
                            const struct gres_list *held, uint32_t job_rank);
