/* Reads --gpu-bind, --tres-bind and --accel-bind, and picks each task's units. */
#pragma once

#include "common/err.h"
#include "proto/types.h"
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

enum nearness {
    NEAR_NOT,
    NEAR_UNKNOWN, /* the unit has no Cores */
    NEAR_PARTLY,  /* some of the task's CPUs are among its cores */
    NEAR_WHOLLY,
};

/* A step's units on their way to its tasks. The arrays go by position in `step`. */
struct gres_distributor {
    struct gres_binding binding;
    struct units step;
    enum dialect release;
    bool relative; /* a map or mask counts within the step's units, not the node's */
    enum nearness nearness[GRES_MAX_FILES]; /* to the task whose turn it is */
    uint32_t tasks_of[GRES_MAX_FILES];      /* so far */
    bool has_shares;                        /* of its units, rather than the whole of them */
    uint64_t shares_left[GRES_MAX_FILES];
};

/* Finds what is asked for the kind `name`. `text` is the user's, or NULL. */
int gres_binding_parse(struct gres_binding *binding, const char *name, const char *text,
                       uint16_t accel_flags, uint32_t task_count, struct err *err);

/* The task's part of the step's units, which may be empty. Tasks must come in their order. */
struct units gres_distributor_pick(struct gres_distributor *distributor, uint32_t task);
