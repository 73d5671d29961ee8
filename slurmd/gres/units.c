#include "slurmd/gres/units.h"

#include "common/alloc.h"
#include "common/env.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"

#include <ctype.h>
#include <string.h>

/* The bits of a shared kind stand for GPUs. */
static bool is_of_kind(const struct gres *held, const struct gres_kind *kind)
{
    return held->id == gres_id(kind->name) ||
           (strcmp(kind->name, "gpu") == 0 &&
            (held->id == gres_id("shard") || held->id == gres_id("mps")));
}

static struct bitmap bits_of(const struct gres *held, uint32_t job_rank)
{
    const struct bitmaps *devices = &held->share.devices;
    return job_rank < devices->count ? devices->items[job_rank] : (struct bitmap){ 0 };
}

struct units units_held(const struct gres_kind *kind, const struct gres_list *held,
                        uint32_t job_rank)
{
    struct units units = { 0 };
    for (uint32_t unit = 0; unit < kind->unit_count; unit++) {
        bool is_held = false;
        for (uint32_t i = 0; i < held->count; i++)
            is_held |= is_of_kind(&held->items[i], kind) &&
                       bitmap_test(bits_of(&held->items[i], job_rank), unit);
        if (is_held)
            units_add(&units, unit);
    }
    return units;
}

bool units_are_expected(const struct gres_kind *kind, const struct gres_list *held,
                        uint32_t job_rank)
{
    for (uint32_t i = 0; i < held->count; i++)
        if (is_of_kind(&held->items[i], kind) && bitmap_count(bits_of(&held->items[i], job_rank)))
            return true;
    return false;
}

uint64_t units_shares_held(const char *name, const struct gres_list *held, uint32_t job_rank,
                           uint32_t unit)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < held->count; i++) {
        const struct gres_share *share = &held->items[i].share;
        if (held->items[i].id != gres_id(name))
            continue;
        if (unit == ALL_UNITS && job_rank < share->counts.count)
            sum += share->counts.items[job_rank];
        else if (job_rank < share->per_device.count &&
                 unit < share->per_device.items[job_rank].count)
            sum += share->per_device.items[job_rank].items[unit];
    }
    return sum;
}

struct units units_renumbered(uint32_t count)
{
    struct units units = { 0 };
    while (units.count < count)
        units_add(&units, units.count);
    return units;
}

char *units_list(const struct units *units, const char *prefix)
{
    char *list = NULL;
    size_t size;
    FILE *out = xopen_memstream(&list, &size);
    for (uint32_t i = 0; i < units->count; i++)
        fprintf(out, "%s%s%u", i ? "," : "", prefix, units->items[i]);
    fclose(out);
    return list;
}

char *units_mask(const struct units *units)
{
    size_t digits = units->count ? units->items[units->count - 1] / 4 + 1 : 1;
    AUTO_FREE char *mask = xcalloc(digits + 1, 1);
    for (uint32_t i = 0; i < units->count; i++)
        mask[digits - 1 - units->items[i] / 4] |= (char)(1 << units->items[i] % 4);
    for (size_t i = 0; i < digits; i++)
        mask[i] = "0123456789ABCDEF"[(int)mask[i]];
    return xasprintf("0x%s", mask);
}

static void set_list(struct strv *env, const char *name, const struct units *units,
                     const char *prefix)
{
    AUTO_FREE char *list = units_list(units, prefix);
    if (units->count)
        env_set(env, name, "%s", list);
    else
        env_unset(env, name);
}

/* CUDA has no number for a MIG device. */
static bool goes_by_uuid(const struct gres_kind *kind, const struct gres_unit *unit,
                         enum audience audience)
{
    bool is_recent = controller_dialect() >= V26_05;
    return unit->uuid && (unit->card->is_mig || kind->flags & GRES_ENV_UUID ||
                          (is_recent && (kind->flags & GRES_MIG || audience == FOR_PROLOG)));
}

static char *names_of_gpus(const struct gres_kind *kind, enum audience audience,
                           const struct units *units, const struct units *seen)
{
    char *list = NULL;
    size_t size;
    FILE *out = xopen_memstream(&list, &size);
    for (uint32_t i = 0; i < units->count; i++) {
        const struct gres_unit *unit = &kind->units[units->items[i]];
        fputs(i ? "," : "", out);
        if (goes_by_uuid(kind, unit, audience))
            fputs(unit->uuid, out);
        else
            fprintf(out, "%u", seen->items[i]);
    }
    fclose(out);
    return list;
}

static void set_gpu_variables(struct strv *env, const struct gres_kind *kind,
                              enum audience audience, const struct units *units,
                              const struct units *seen)
{
    static const struct {
        uint32_t flag;
        const char *name;
    } vendors[] = { { GRES_ENV_NVML, "CUDA_VISIBLE_DEVICES" },
                    { GRES_ENV_RSMI, "ROCR_VISIBLE_DEVICES" },
                    { GRES_ENV_ONEAPI, "ZE_AFFINITY_MASK" },
                    { GRES_ENV_OPENCL, "GPU_DEVICE_ORDINAL" } };
    set_list(env, audience != FOR_STEP ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS", units, "");
    AUTO_FREE char *names = names_of_gpus(kind, audience, units, seen);
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (kind->flags & vendors[i].flag && units->count)
            env_set(env, vendors[i].name, "%s", names);
        else if (kind->flags & vendors[i].flag)
            env_unset(env, vendors[i].name);
}

/* A network card goes by the number that ends its file's name, if there is one. */
static struct units card_numbers(const struct gres_kind *kind, const struct units *units)
{
    struct units numbers = { 0 };
    for (uint32_t i = 0; i < units->count; i++) {
        const char *digits = strchr(kind->units[units->items[i]].path, '\0');
        while (isdigit((unsigned char)digits[-1]))
            digits--;
        units_add(&numbers, *digits ? strtoul(digits, NULL, 10) : units->items[i]);
    }
    return numbers;
}

void units_set_variables(struct strv *env, const struct gres_kind *kind, enum audience audience,
                         const struct units *units, const struct units *seen)
{
    if (strcmp(kind->name, "gpu") == 0)
        set_gpu_variables(env, kind, audience, units, seen);
    if (strcmp(kind->name, "nic") != 0)
        return;
    struct units cards = card_numbers(kind, units);
    set_list(env, audience != FOR_STEP ? "SLURM_JOB_NICS" : "SLURM_STEP_NICS", &cards, "mlx4_");
    set_list(env, "OMPI_MCA_btl_openib_if_include", seen == units ? &cards : seen, "mlx4_");
}

void units_set_mps_variable(struct strv *env, const struct gres_kind *gpu,
                            const struct gres_list *held, uint32_t job_rank)
{
    static const char NAME[] = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE";
    if (!conf_gres_kind(&node.conf->gres, "mps"))
        return;
    struct units units = units_held(gpu, held, job_rank);
    uint64_t own = units_shares_held("mps", held, job_rank, ALL_UNITS);
    uint64_t all = units.count ? gpu->units[units.items[0]].mps_shares : 0;
    if (own && all)
        env_set(env, NAME, "%ju", (uintmax_t)MAX(own * 100 / all, 1));
    else
        env_unset(env, NAME);
}
