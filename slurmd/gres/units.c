#include "slurmd/gres/units.h"

#include "common/alloc.h"
#include "common/env.h"

#include <ctype.h>
#include <string.h>

static bool is_held(const struct gres_list *held, uint32_t id, uint32_t job_rank, uint32_t unit)
{
    for (uint32_t i = 0; i < held->count; i++) {
        const struct bitmaps *devices = &held->items[i].share.devices;
        if (held->items[i].id == id && job_rank < devices->count &&
            bitmap_test(devices->items[job_rank], unit))
            return true;
    }
    return false;
}

struct units units_held(const struct gres_kind *kind, const struct gres_list *held,
                        uint32_t job_rank)
{
    struct units units = { 0 };
    uint32_t id = gres_id(kind->name);
    for (uint32_t unit = 0; unit < kind->unit_count; unit++)
        if (is_held(held, id, job_rank, unit))
            units_add(&units, unit);
    return units;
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

static void set_gpu_variables(struct strv *env, const struct gres_kind *kind, bool whole_job,
                              const struct units *units, const struct units *seen)
{
    static const struct {
        uint32_t flag;
        const char *name;
    } vendors[] = { { GRES_ENV_NVML, "CUDA_VISIBLE_DEVICES" },
                    { GRES_ENV_RSMI, "ROCR_VISIBLE_DEVICES" },
                    { GRES_ENV_ONEAPI, "ZE_AFFINITY_MASK" },
                    { GRES_ENV_OPENCL, "GPU_DEVICE_ORDINAL" } };
    set_list(env, whole_job ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS", units, "");
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (kind->variables & vendors[i].flag)
            set_list(env, vendors[i].name, seen, "");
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

void units_set_variables(struct strv *env, const struct gres_kind *kind, bool whole_job,
                         const struct units *units, const struct units *seen)
{
    if (strcmp(kind->name, "gpu") == 0)
        set_gpu_variables(env, kind, whole_job, units, seen);
    if (strcmp(kind->name, "nic") != 0)
        return;
    struct units cards = card_numbers(kind, units);
    set_list(env, whole_job ? "SLURM_JOB_NICS" : "SLURM_STEP_NICS", &cards, "mlx4_");
    set_list(env, "OMPI_MCA_btl_openib_if_include", seen == units ? &cards : seen, "mlx4_");
}
