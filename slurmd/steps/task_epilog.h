/* Starts a hook for the epilogs of each task that has ended, since a shepherd starts nothing. */
#pragma once

#include "slurmd/jobs/step.h"

void task_epilog_advance(struct step *step);
