#include "slurmd/launch/oom_retry.h"

#include "common/alloc.h"
#include "common/env.h"
#include "proto/msg_job.h"
#include "slurmd/conf/node.h"

static const char VARIABLE[] = "DROVER_OOM_RETRY";

/* The controller is later asked in the user's name, and takes uid 99 for no name, so for root. */
static char *objection_to(const struct strv *env, uid_t user, uint64_t *ceiling)
{
    const char *text = env_get(env, VARIABLE);
    if (user == SLURM_NO_ONE)
        return xasprintf("%s for uid %u", VARIABLE, user);
    if (!text_to_size(text, MIB, ceiling))
        return xasprintf("%s=%.40s; give the most memory for a node, such as 8G", VARIABLE, text);
    return env_get(env, "SLURM_MEM_PER_GPU") ? xasprintf("%s with --mem-per-gpu", VARIABLE) : NULL;
}

void oom_retry_plan(struct launch *launch)
{
    struct step_spec *spec = &launch->spec;
    struct accepted *accepted = &spec->accepted.accepted;
    const char *wish = env_get(&spec->env, VARIABLE);
    uint64_t ceiling = 0, now = launch->share.job_memory_mib;
    if (!node.conf->oom_retry || !wish || !*wish)
        return;
    AUTO_FREE char *objection = objection_to(&spec->env, accepted->uid, &ceiling);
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
