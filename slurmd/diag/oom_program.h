/* OomProgram: a site's program, run for each OOM kill with the event on its standard input. */
#pragma once

#include "slurmd/diag/event.h"

/* Returns at once. The runs take turns, in order. */
void oom_program_run(const struct event *event);
