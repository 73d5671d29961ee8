/* The variables of a job's environment that came or went with a release of Slurm. */
#include "proto/release_env.h"

#include "common/env.h"
#include "proto/dialect.h"

#include <inttypes.h>

void release_env_for_task(struct strv *env, const struct job_cred *cred, bool oom_kill_step)
{
    if (cred->job_started)
        env_set(env, "SLURM_JOB_START_TIME", "%" PRId64, cred->job_started);
    if (cred->job_ends)
        env_set(env, "SLURM_JOB_END_TIME", "%" PRId64, cred->job_ends);
    if (cred->licenses)
        env_set(env, "SLURM_JOB_LICENSES", "%s", cred->licenses);
    if (cred->dialect >= V23_11) {
        env_unset(env, "SLURM_NODE_ALIASES");
        env_unset(env, "SLURM_WORKING_CLUSTER");
    }
    if (cred->dialect >= V24_11)
        env_set(env, "SLURM_OOM_KILL_STEP", "%d", oom_kill_step);
    if (cred->dialect >= V26_05 && cred->id.run)
        env_set(env, "SLURM_JOB_SLUID", "%s", run_text(cred->id.run).text);
}

uint32_t release_batch_tasks(const struct strv *env, const struct msg_batch_launch *launch)
{
    const char *per_node = env_get(env, "SLURM_NTASKS_PER_NODE");
    if (launch->task_count || !per_node || launch->cred.dialect < V23_02)
        return launch->task_count;
    return strtoul(per_node, NULL, 10) * launch->cred.job_node_count;
}

void release_env_for_batch(struct strv *env, const struct msg_batch_launch *launch)
{
    uint32_t tasks = release_batch_tasks(env, launch);
    if (tasks && launch->cred.dialect >= V23_02) {
        env_set(env, "SLURM_NTASKS", "%u", tasks);
        env_set(env, "SLURM_NPROCS", "%u", tasks);
    }
    if (launch->tres_per_task)
        env_set(env, "SLURM_TRES_PER_TASK", "%s", launch->tres_per_task);
}

bool release_gives_layout(const struct msg_batch_launch *launch)
{
    return launch->cred.dialect >= V26_05;
}
