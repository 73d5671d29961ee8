/* Turns a credential's GRES into variables and denied devices, for a whole step. */
#include "slurmd/launch/gres.h"

#include "common/env.h"
#include "slurmd/conf/node.h"
#include "slurmd/gpu/monitor.h"
#include "slurmd/launch/gres_access.h"

#include <string.h>

const struct gres_list *gres_of_step(const struct launch *launch)
{
    bool has_all = launch_has_whole_job(launch) || launch->is_launcher;
    return has_all ? &launch->cred->job_gres : &launch->cred->step_gres;
}

struct units units_of_step(const struct launch *launch, const struct gres_kind *kind)
{
    return units_held(kind, gres_of_step(launch), launch->share.job_rank);
}

static uint64_t shares_of_step(const struct launch *launch, const char *name)
{
    return units_shares_held(name, gres_of_step(launch), launch->share.job_rank, ALL_UNITS);
}

void access_grant(struct access *access, const struct gres_kind *kind, const struct units *units)
{
    for (uint32_t i = 0; i < units->count; i++) {
        const struct gres_unit *unit = &kind->units[units->items[i]];
        for (size_t each = 0; each < unit->device_count; each++)
            access->open[unit->devices[each]] = true;
    }
}

void access_list_denied(const struct access *access, struct strv *denied)
{
    const struct conf_gres *gres = &node.conf->gres;
    for (size_t i = 0; gres->constrained && i < gres->devices.count; i++)
        if (!access->open[i])
            strv_add(denied, gres->devices.items[i]);
}

static void set_count(struct strv *env, const char *name, uint64_t count)
{
    if (count)
        env_set(env, name, "%ju", (uintmax_t)count);
    else
        env_unset(env, name);
}

static void count_gpus(struct launch *launch, const struct gres_kind *kind, uint32_t count)
{
    struct strv *env = &launch->spec.env;
    set_count(env, "SLURM_GPUS_ON_NODE", count);
    if (conf_gres_kind(&node.conf->gres, "shard"))
        set_count(env, "SLURM_SHARDS_ON_NODE", shares_of_step(launch, "shard"));
    units_set_mps_variable(env, kind, gres_of_step(launch), launch->share.job_rank);
}

void gres_describe_step(struct launch *launch)
{
    const struct conf_gres *gres = &node.conf->gres;
    struct strv *env = &launch->spec.env;
    struct access access = { 0 };
    for (size_t i = 0; i < gres->kind_count; i++) {
        const struct gres_kind *kind = &gres->kinds[i];
        struct units units = units_of_step(launch, kind), local = units_renumbered(units.count);
        bool is_gpu = strcmp(kind->name, "gpu") == 0;
        if (!is_gpu || !gres->lacks_gpus) /* only an extern step gets this far without */
            access_grant(&access, kind, &units);
        units_set_variables(env, kind, launch_has_whole_job(launch) ? FOR_JOB : FOR_STEP, &units,
                            gres->constrained ? &local : &units);
        if (is_gpu)
            count_gpus(launch, kind, units.count);
    }
    access_list_denied(&access, &launch->spec.denied_devices);
}

void gres_record_gpus(const struct launch *launch, struct facts *facts)
{
    const struct gres_kind *kind = conf_gres_kind(&node.conf->gres, "gpu");
    if (!kind || !monitor_is_possible())
        return;
    struct units units = units_of_step(launch, kind);
    bool is_shared = shares_of_step(launch, "shard") || shares_of_step(launch, "mps");
    for (uint32_t i = 0; i < units.count; i++) {
        const struct gpu_card *card = kind->units[units.items[i]].card;
        if (!card)
            continue;
        struct record record = { .type = RECORD_GPU_HELD,
                                 .gpu_held = { facts->gpu_count, units.items[i], card->memory,
                                               is_shared } };
        memcpy(record.gpu_held.id, card->id, GPU_ID_SIZE);
        text_copy(record.gpu_held.type, sizeof record.gpu_held.type, card->type);
        facts_add(facts, &record);
    }
}

int gres_check_gpus(const struct launch *launch, struct err *err)
{
    const struct conf_gres *gres = &node.conf->gres;
    if (!gres->lacks_gpus || launch->spec.accepted.accepted.id.step == STEP_EXTERN ||
        !units_are_expected(conf_gres_kind(gres, "gpu"), gres_of_step(launch),
                            launch->share.job_rank))
        return 0;
    return err_set(err, 0,
                   "the node no longer finds all its GPUs, so it cannot tell which are the job's");
}
