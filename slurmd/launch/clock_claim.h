/* Turns --cpu-freq, --gpu-freq and the site's defaults into a step's claim. */
#pragma once

#include "slurmd/launch/launch.h"

/* Returns what the step asks for and may not have, or NULL. The caller frees it. */
char *clock_claim_describe(struct launch *launch, const struct launch_options *options);
