/*
 * A step of srun's that the node's own trouble left without a result takes its batch job along, as
 * a failed node would. That comes before its completion, and before srun and the script hear of it.
 */
#pragma once

#include "slurmd/jobs/step.h"

bool escalation_is_due(const struct step *step);
/* For the turn of the step's letter: makes sure that the job still depends on the step. */
void escalation_begin(struct step *step);
/* Ends that turn. The step is then reported like any other. */
void escalation_waive(struct step *step);
