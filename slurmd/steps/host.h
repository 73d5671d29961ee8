/*
 * Has a step's host make its last calls: after each task's epilog, and once the step's processes
 * are killed. The tasks' statuses are on record by then, and the verdict waits only so long.
 */
#pragma once

#include "slurmd/jobs/step.h"

/* Also starts the host of an extern step. */
void host_advance(struct step *step);
/* Once the step's description is gone. */
void host_remove(const struct step *step);
