/* Adds what the site puts around a step to its description, in the three steps of launch.h. */
#pragma once

#include "slurmd/launch/launch.h"

void surroundings_prepare(struct launch *launch);
void surroundings_take_options(struct launch *launch, const struct launch_options *options);
void surroundings_seal(struct launch *launch);
