#include "slurmd/launch/oom_retry.h"

#include "common/alloc.h"
#include "common/env.h"
#include "proto/msg_job.h"
#include "slurmd/conf/node.h"

static const char VARIABLE[] = "DROVER_OOM_RETRY";

static char *objection_to(const struct strv *env, uint64_t *ceiling)
{
    const char *text = env_get(env, VARIABLE);
    if (!text_to_size(text, MIB, ceiling))
        return xasprintf("%s=%.40s; give the most memory for a node, such as 8G", VARIABLE, text);
    return env_get(env, "SLURM_MEM_PER_GPU") ? xasprintf("%s with --mem-per-gpu", VARIABLE) : NULL;
}

/*
 * The environment is the user's, but the controller is later asked only in the user's name. It
 * would take user 99 for no name, and so for root.
 */
void oom_retry_plan(struct launch *launch)
{
    struct step_spec *spec = &launch->spec;
    struct accepted *accepted = &spec->accepted.accepted;
    const char *wish = env_get(&spec->env, VARIABLE);
    uint64_t ceiling, now = launch->share.job_memory_mib;
    if (!node.conf->oom_retry || !wish || !*wish || accepted->uid == SLURM_NO_ONE)
        return;
    AUTO_FREE char *objection = objection_to(&spec->env, &ceiling);
    if (objection && accepted->id.step == STEP_BATCH && !spec->refusal)
        spec->refusal = xstrdup(objection);
    if (objection)
        return;

    uint32_t cpus = launch->share.job_cpus;
    uint64_t most = MIN(ceiling / MIB, conf_most_memory(node.conf, launch->cred->partition, cpus));
    struct oom_retry *retry = &accepted->retry;
    retry->most_mib = MIN(most, UINT32_MAX);
    retry->cpus = env_get(&spec->env, "SLURM_MEM_PER_CPU") ? cpus : 0;
    uint64_t next = MIN(2 * now, retry->most_mib);
    next -= next % (retry->cpus ?: 1);
    retry->next_mib = next > now ? next : 0;
}
