/* OomRetry: how much memory a job is to get if this run is killed at its limit. */
#pragma once

#include "slurmd/launch/launch.h"

/* Fills in the accepted record, or refuses a script whose request makes no sense. */
void oom_retry_plan(struct launch *launch);
