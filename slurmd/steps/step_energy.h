/* A step's energy: the meter at its end, less the meter at its start. */
#pragma once

#include "slurmd/jobs/step.h"

/* Call before the step's result is reported. */
void step_energy_advance(struct step *step);
/* Brings the figures of a running step up to now. */
void step_energy_update(struct step *step);
void step_energy_update_all(void);
