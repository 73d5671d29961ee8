/* One look at the GPUs: asks the GPU process who uses each, and puts that down to steps and tasks.
 */
#pragma once

#include "slurmd/jobs/step.h"

/* One at a time. `done` is called from the loop, also if the library gave no answer. */
void gpu_sample_start(void (*done)(void));
/* Records what the samples have raised: all of it, or else only a clear new peak. */
void gpu_sample_store(struct step *step, bool all);
