/* Slurm's socket for each step, in the spool, where scontrol and pam_slurm_adopt look for it. */
#pragma once

#include "slurmd/jobs/step.h"

/* At the start, before any step: removes the sockets that an earlier daemon left. */
void stepsock_sweep(void);

/* A step has its socket until it has its result. */
void stepsock_advance(struct step *step);
