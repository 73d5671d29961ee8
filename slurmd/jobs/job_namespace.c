#include "slurmd/jobs/job_namespace.h"

#include "common/alloc.h"
#include "common/env.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "slurmd/scripts/programs.h"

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

static void follow_settings(struct step_spec *spec, enum namespace_work work)
{
    const struct conf_namespace *conf = &node.conf->namespace;
    if (!conf->base)
        return;
    spec->namespace = (struct namespace_spec){
        .wraps_steps = conf->wraps_steps,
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
    };
    strv_add_all(&spec->namespace.folders, &conf->folders);
    strv_add_all(&spec->namespace.backings, &conf->backings);
    strv_add_all(&spec->namespace.options, &conf->options);
}

void job_namespace_describe_making(struct step_spec *spec, const struct job_cred *cred)
{
    follow_settings(spec, NAMESPACE_MAKE);
    if (cred && spec->namespace.has_several_pins)
        describe_share(&spec->env, cred);
}

void job_namespace_describe_removal(struct step_spec *spec, const struct job *job,
                                    const struct run *run)
{
    struct step_spec prolog = { 0 };
    if (job && run && job->scripts.prolog_run == run &&
        spec_read(&prolog, job->scripts.prolog.path, &(struct err){ 0 }) == 0) {
        spec->namespace = prolog.namespace;
        spec->namespace.work = spec->namespace.base ? NAMESPACE_REMOVE : 0;
        prolog.namespace = (struct namespace_spec){ 0 };
    } else {
        follow_settings(spec, NAMESPACE_REMOVE);
    }
    spec_clear(&prolog);
}

bool job_namespace_exists(const struct job *job, const struct run *run)
{
    struct step_spec spec = { 0 };
    job_namespace_describe_removal(&spec, job, run);
    bool exists = spec.namespace.base;
    spec_clear(&spec);
    return exists;
}

char *job_namespace_pin(uint32_t job, uint32_t *wraps_steps)
{
    struct step_spec spec = { 0 };
    const struct job *known = job_find(job);
    job_namespace_describe_removal(&spec, known, known ? run_last(&known->local) : NULL);
    char *pin = spec.namespace.base ? xasprintf("%s/%u/.ns", spec.namespace.base, job) : NULL;
    if (wraps_steps)
        *wraps_steps = spec.namespace.wraps_steps;
    spec_clear(&spec);
    return pin;
}

void job_namespace_sweep(void)
{
    static struct script sweep = { .done = script_remove };
    struct step_spec spec = { 0 };
    struct numbers *spared = &spec.namespace.spared;
    follow_settings(&spec, NAMESPACE_SWEEP);
    if (!spec.namespace.work)
        return;
    for (const struct job *job = job_first(); job; job = job_next(job))
        if (job->steps) {
            spared->items = xreallocarray(spared->items, spared->count + 1, sizeof job->id);
            spared->items[spared->count++] = job->id;
        }
    programs_run(&sweep, "sweep", &spec, SCRIPT_EACH, 0);
}
