/* Gives up on a step whose processes outlast SIGKILL by UnkillableStepTimeout. */
#pragma once

#include "slurmd/jobs/step.h"

void unkillable_advance(struct step *step);
