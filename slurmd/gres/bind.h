/* Reads --gpu-bind, --tres-bind and --accel-bind, and picks each task's units. */
#pragma once

#include "common/err.h"
#include "slurmd/gres/units.h"

#define BIND_LONGEST_TEXT (64 * KIB)

enum bind_method {
    BIND_NONE,
    BIND_CLOSEST,
    BIND_SINGLE,
    BIND_PER_TASK,
    BIND_MAP,
    BIND_MASK,
};

struct gres_binding {
    enum bind_method method;
    bool verbose;
    uint64_t number;  /* tasks per unit, or units per task */
    uint64_t *values; /* of a map or mask, one for each task; the caller frees them */
};

/* Finds what is asked for the kind `name`. `text` is the user's, or NULL. */
int gres_binding_parse(struct gres_binding *binding, const char *name, const char *text,
                       uint16_t accel_flags, uint32_t task_count, struct err *err);

/*
 * The task's part of the step's units, which may be empty. `near` are those of them close to the
 * task's CPUs. With `relative`, a map or mask counts within the step's units, not the node's.
 */
struct units gres_binding_pick(const struct gres_binding *binding, uint32_t task,
                               const struct units *step, const struct units *near, bool relative);
