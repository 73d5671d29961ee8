/* Resource limits: those that the user carried over from the submit host, and the site's. */
#pragma once

#include "stepd/spec.h"

/* Applies them to this process, and removes the SLURM_RLIMIT_* instructions from the spec. */
int task_limits_apply(struct step_spec *spec, struct err *err);
