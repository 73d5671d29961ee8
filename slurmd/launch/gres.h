/*
 * What a step learns of its generic resources, and which devices it may open. See
 * docs/admin/gpus.md.
 */
#pragma once

#include "proto/msg_step.h"
#include "slurmd/launch/launch.h"

/* Sets the step's variables and the devices that it is denied, from the credential alone. */
void gres_describe_step(struct launch *launch);

/* Adds a record for each of its GPUs that a library can tell of. */
void gres_record_gpus(const struct launch *launch, struct facts *facts);
/* Fails where it could get another job's GPU. That is the node's fault. */
int gres_check_gpus(const struct launch *launch, struct err *err);

/*
 * Narrows the variables and devices for each task, by --gpu-bind and its relatives. The tasks' CPUs
 * must be chosen first. On failure err->code is the code to answer with, and err->text is for
 * srun's user.
 */
int gres_bind_tasks(struct launch *launch, const struct msg_task_launch *msg, struct err *err);
