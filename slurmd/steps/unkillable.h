/* Gives up on a step whose processes outlast SIGKILL by UnkillableStepTimeout. */
#pragma once

#include "slurmd/jobs/step.h"

void unkillable_advance(struct step *step);
/* The step's cgroup is gone. If it had the last such process, the node returns to service. */
void unkillable_note_clean_up(const struct step *cleaned);
