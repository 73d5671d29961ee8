/* The variables that describe a job to its batch script. */
#pragma once

#include "common/strv.h"
#include "proto/msg_job.h"

void batch_env_fill(struct strv *env, const struct msg_batch_launch *launch);
