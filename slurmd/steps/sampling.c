#include "slurmd/steps/sampling.h"

#include "cgroup/events.h"
#include "common/log.h"
#include "common/loop.h"
#include "slurmd/steps/census.h"
#include "stepd/shared/task_usage.h"

/* After each so many that are kept, only every second one of the rest is. */
enum {
    KEPT_PER_STRIDE = 8
};
static const uint64_t LEAST_NEW_PEAK = 4 * MIB;

static uint64_t next_ordinal(const struct facts *facts)
{
    uint64_t ordinal = MAX_SAMPLES;
    while (ordinal && !(facts->sampled[(ordinal - 1) / 64] >> (ordinal - 1) % 64 & 1))
        ordinal--;
    return ordinal;
}

static void sample_tasks(struct step *step, const struct cgroup_usage *whole)
{
    uint32_t count = step->facts.accepted.task_count;
    for (uint32_t i = 0; i < count; i++) {
        struct cgroup_usage own = *whole;
        struct err has_no_cgroup;
        if (count == 1 || cgroup_sample(step->id, i, &own, &has_no_cgroup) == 0)
            task_usage_raise(&step->facts.tasks[i].sampled, task_usage_of(&own));
    }
}

static int take_sample(struct step *step, struct cgroup_usage *usage, bool is_due, struct err *err)
{
    if (cgroup_sample(step->id, WHOLE_STEP, usage, err) < 0)
        return -1;
    if (step->facts.result_us)
        return 0;
    sample_tasks(step, usage);
    struct record record = { .type = RECORD_SAMPLE,
                             .sample = { next_ordinal(&step->facts), usage->memory,
                                         usage->resident } };

    /* Only a clear new peak is worth waking the shepherd for, to be journaled at once. */
    uint64_t peak = step->facts.peak_resident;
    if (usage->resident > peak + MAX(peak / 8, LEAST_NEW_PEAK))
        step_record(step, &record);
    else if (is_due)
        step_learn(step, &record);
    step->facts.peak_resident = MAX(peak, usage->resident);
    return 0;
}

int sampling_now(struct step *step, struct cgroup_usage *usage, struct err *err)
{
    return take_sample(step, usage, false, err);
}

static void on_tick(UNUSED struct ev_loop *loop, ev_periodic *sampler, UNUSED int events)
{
    struct step *step = CONTAINER_OF(sampler, struct step, sampler);
    struct cgroup_usage usage;
    struct err ignored;
    uint64_t stride = UINT64_C(1) << MIN(step->samples_kept / KEPT_PER_STRIDE, 32);
    bool is_due = step->samples_taken++ % stride == 0;
    step->samples_kept += is_due;
    if (take_sample(step, &usage, is_due, &ignored) < 0)
        return;
    /* A step that has not run has nothing new to count, and wakes no worker. */
    uint64_t cpu_us = usage.user_us + usage.system_us;
    if ((cpu_us != step->counted_cpu_us || !(usage.measured & MEASURED_CPU)) &&
        census_start(step, NULL, NULL))
        step->counted_cpu_us = cpu_us;
}

static void on_limit(void *step)
{
    struct cgroup_usage usage;
    struct err ignored;
    take_sample(step, &usage, false, &ignored);
}

static void start_sampling(struct step *step)
{
    /* On multiples of the period, so that one wake-up serves every step. */
    ev_periodic_init(&step->sampler, on_tick, 0, step->facts.accepted.sample_period, NULL);
    ev_periodic_start(main_loop(), &step->sampler);
    struct err err;
    if (facts_memory_limit(&step->facts) &&
        !(step->limit_watch = limit_watch_start(main_loop(), step->id, on_limit, step, &err)))
        log_debug("%s gets no sample at its limit: %s", step_id_title(step->id).text, err.text);
}

void sampling_advance(struct step *step)
{
    if (step->facts.result_us || !step->facts.accepted.sample_period) {
        ev_periodic_stop(main_loop(), &step->sampler);
        limit_watch_free(TAKE(step->limit_watch));
    } else if (!ev_is_active(&step->sampler)) {
        start_sampling(step);
    }
}
