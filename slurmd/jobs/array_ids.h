/* A step of srun's has its array ids from its user's environment, so they are checked. */
#pragma once

#include "slurmd/jobs/step.h"

/* Whether the step's ids are known to be true, or have been dropped. If not, it is poked later. */
bool array_ids_are_settled(struct step *step);
