#include "slurmd/scripts/namespaces.h"

#include "common/alloc.h"
#include "common/env.h"
#include "slurmd/conf/node.h"
#include "slurmd/scripts/programs.h"

char *namespaces_pin(uint32_t job)
{
    const char *base = node.conf->namespace.base;
    return base ? xasprintf("%s/%u/.ns", base, job) : NULL;
}

/* namespace/linux tells its scripts this besides. */
static void describe_share(struct strv *env, const struct job_cred *cred)
{
    struct node_share share;
    if (cred_node_share(cred, node.name, &share, &(struct err){ 0 }) < 0)
        return;
    if (share.job_memory_mib)
        env_set(env, "SLURM_JOB_MEM", "%ju", (uintmax_t)share.job_memory_mib);
    if (share.job_cpus)
        env_set(env, "SLURM_JOB_CPUS", "%u", share.job_cpus);
}

void namespaces_describe_work(struct step_spec *spec, enum namespace_work work,
                              const struct job_cred *cred)
{
    const struct conf_namespace *conf = &node.conf->namespace;
    if (!conf->base)
        return;
    spec->namespace = (struct namespace_spec){
        .work = work,
        .base = xstrdup(conf->base),
        .makes_base = conf->makes_base,
        .is_shared = conf->is_shared,
        .has_several_pins = conf->is_linux,
        .has_own_pids = conf->has_own_pids,
        .has_own_users = conf->has_own_users,
        .init_script = xstrdup_if(conf->init_script),
        .clone_script = xstrdup_if(conf->clone_script),
        .clone_epilog = xstrdup_if(conf->clone_epilog),
        .user_script = xstrdup_if(conf->user_script),
        .script_seconds = conf->script_seconds,
        .epilog_seconds = conf->epilog_seconds,
        .spared = spec->namespace.spared,
    };
    strv_add_all(&spec->namespace.folders, &conf->folders);
    strv_add_all(&spec->namespace.backings, &conf->backings);
    strv_add_all(&spec->namespace.options, &conf->options);
    if (cred && conf->is_linux)
        describe_share(&spec->env, cred);
}

void namespaces_sweep(struct step_spec *spec)
{
    static struct script sweep = { .done = script_remove };
    namespaces_describe_work(spec, NAMESPACE_SWEEP, NULL);
    if (spec->namespace.work)
        programs_run(&sweep, "sweep", spec, SCRIPT_EACH, 0);
}
