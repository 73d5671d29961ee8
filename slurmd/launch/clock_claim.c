#include "slurmd/launch/clock_claim.h"

#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/launch/gres_access.h"
#include "slurmd/launch/resources.h"

#include <string.h>

static uint32_t if_given(uint32_t value)
{
    return value == NO_VAL32 ? 0 : value;
}

static bool sets_cpu_clock(uint32_t step)
{
    if (step == STEP_BATCH)
        return node.conf->batch_sets_cpu_clock;
    if (step == STEP_INTERACTIVE)
        return node.conf->interactive_sets_cpu_clock;
    return step != STEP_EXTERN;
}

/* srun checks the governor too, but nothing signs its word. */
static char *claim_cpus(struct launch *launch, struct cpu_clocks asked)
{
    struct clock_claim *claim = &launch->clocks;
    struct cpu_clocks wish = { if_given(asked.least), if_given(asked.most),
                               if_given(asked.governor) };
    uint32_t allowed = node.conf->cpu_governors | node.conf->cpu_governor;
    if (wish.governor && (!governor_name(wish.governor) || wish.governor & ~allowed))
        return xstrdup("--cpu-freq with a governor that CpuFreqGovernors lacks");
    claim->user_asks_cpus = wish.most || wish.governor;
    wish.governor = wish.governor ?: node.conf->cpu_governor;
    if (!wish.most && !wish.governor)
        return NULL;
    AUTO_FREE char *cpus = resources_cpu_list(launch->share.step_cores);
    claim->cpu = wish;
    claim->cpus = cpu_mask_of(cpus);
    return NULL;
}

/* "gpu:high,memory=low", perhaps among others with a ; between them. */
static char *claim_gpus(struct launch *launch, const char *request)
{
    const struct gres_kind *kind = conf_gres_kind(&node.conf->gres, "gpu");
    const char *asked = request ? strstr(request, "gpu:") : NULL;
    struct gpu_clocks wish = node.conf->gpu_clocks;
    /* At first GpuFreqDef only filled in what --gpu-freq left out, and had a default itself. */
    bool only_fills_in = launch->spec.accepted.accepted.release < V23_11;
    bool has_mps =
        units_shares_held("mps", gres_of_step(launch), launch->share.job_rank, ALL_UNITS);
    if (!kind || has_mps || (!asked && only_fills_in))
        return NULL;
    if (only_fills_in && !wish.graphics && !wish.memory)
        wish.graphics = wish.memory = CLOCK_HIGH;
    struct err err;
    asked = asked ? asked + strlen("gpu:") : "";
    AUTO_FREE char *text = xstrndup(asked, MIN(strcspn(asked, ";"), KIB));
    if (gpu_clocks_parse(&wish, text, &err) < 0)
        return xasprintf("this --gpu-freq: %s", err.text);

    struct clock_claim *claim = &launch->clocks;
    struct units units = units_of_step(launch, kind);
    claim->graphics = wish.graphics;
    claim->memory = wish.memory;
    claim->is_verbose = wish.verbose;
    claim->user_asks_gpus = *text != '\0';
    for (uint32_t i = 0; (wish.graphics || wish.memory) && i < units.count; i++)
        cpu_mask_add(&claim->gpus, units.items[i]);
    return NULL;
}

char *clock_claim_describe(struct launch *launch, const struct launch_options *options)
{
    uint32_t step = launch->spec.accepted.accepted.id.step;
    char *refusal = sets_cpu_clock(step) ? claim_cpus(launch, options->cpu_clocks) : NULL;
    return refusal || launch_has_whole_job(launch) ? refusal
                                                   : claim_gpus(launch, options->tres_frequency);
}
