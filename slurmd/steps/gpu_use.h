/* What steps do with their GPUs, and what goes wrong there. One sample serves all steps. */
#pragma once

#include "slurmd/jobs/step.h"

void gpu_use_advance(struct step *step);
/* For sstat. Calls `done` once the step has a fresh sample, or none is to be had at once. */
void gpu_use_refresh(const struct step *step, void (*done)(void *context), void *context);
