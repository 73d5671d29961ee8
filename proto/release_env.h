/* The variables of a job's environment that came or went with a release of Slurm. */
#pragma once

#include "common/strv.h"
#include "proto/msg_job.h"

/* Turns the environment that 22.05 gives a task into that of the credential's release. */
void release_env_for_task(struct strv *env, const struct job_cred *cred, bool oom_kill_step);

/* The same for a prolog or an epilog. */
void release_env_for_script(struct strv *env, const struct job_cred *cred);

/* The same for what only a batch script gets. */
void release_env_for_batch(struct strv *env, const struct msg_batch_launch *launch);

/* How many tasks a batch job is to lay out; 0 if it does not say. */
uint32_t release_batch_tasks(const struct strv *env, const struct msg_batch_launch *launch);

/* Whether SLURM_TASKS_PER_NODE comes from the controller, and is to be left alone. */
bool release_gives_layout(const struct msg_batch_launch *launch);
