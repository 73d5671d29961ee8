/* Samples each running step's memory. The daemon does it, so that shepherds need never wake. */
#pragma once

#include "cgroup/cgroup.h"
#include "slurmd/jobs/step.h"

void sampling_advance(struct step *step);
/* Counts a reading between two samples, so that sacct never shows less than sstat did. */
void sampling_note(struct step *step, const struct cgroup_usage *usage);
