/* From srun's request, which the user wrote, to a step description. */
#pragma once

#include "proto/msg_step.h"
#include "slurmd/launch/launch.h"

/* For a launch that launch_prepare has begun. On failure the code is the one to answer with. */
int task_launch_describe(struct launch *launch, const struct msg_task_launch *msg,
                         const union address *srun, enum dialect dialect, struct err *err);

/* Before anything is made of the request. It fails in the same way. */
int task_launch_check_sizes(const struct msg_task_launch *msg, struct err *err);
