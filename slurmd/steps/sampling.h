/* Samples each running step's memory. The daemon does it, so that shepherds need never wake. */
#pragma once

#include "slurmd/jobs/step.h"

void sampling_advance(struct step *step);
