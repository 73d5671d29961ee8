/* Samples each running step's memory. The daemon does it, so that shepherds need never wake. */
#pragma once

#include "slurmd/jobs/step.h"

void sampling_advance(struct step *step);
/* Divides the step's present memory among its tasks, for their peaks. */
void sampling_share_out(struct step *step, uint64_t resident);
