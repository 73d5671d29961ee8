/* --cpu-freq, --gpu-freq and their defaults: set before a step starts, and put back at its end. */
#pragma once

#include "slurmd/clocks/claim.h"
#include "slurmd/jobs/step.h"

/* Does nothing for a step that wants nothing. */
int clocks_claim(struct step *step, const struct clock_claim *wish, struct err *err);
/* Puts the step's claim in force. Until that has been tried, it is false, and the step is poked. */
bool clocks_are_set(struct step *step);
/* A claim rests while its job is suspended, and ends with its step's result. */
void clocks_advance(struct step *step);
/* Once the steps are recovered. */
void clocks_recover(void);
