#include "slurmd/steps/sampling.h"

#include "common/file.h"
#include "common/loop.h"

#include <inttypes.h>

/* After each so many that are kept, only every second one of the rest is. */
enum {
    KEPT_PER_STRIDE = 8
};
static const size_t MAX_WEIGHED = 4096; /* processes, so that no job can hold up the loop */
static const uint64_t LEAST_NEW_PEAK = 4 * MIB;

static uint64_t next_ordinal(const struct facts *facts)
{
    uint64_t ordinal = MAX_SAMPLES;
    while (ordinal && !(facts->sampled[(ordinal - 1) / 64] >> (ordinal - 1) % 64 & 1))
        ordinal--;
    return ordinal;
}

static uint64_t private_pages(pid_t pid)
{
    struct err gone;
    AUTO_FREE char *path = xasprintf("/proc/%d/statm", pid);
    AUTO_FREE char *text = file_read(AT_FDCWD, path, KIB, NULL, &gone);
    uint64_t resident, shared;
    return text && sscanf(text, "%*u %" SCNu64 " %" SCNu64, &resident, &shared) == 2
               ? resident - shared
               : 0;
}

/* Each task leads a session, and is weighed by the private memory of the processes in that. */
static void share_out(struct step *step, uint64_t resident)
{
    struct task_facts *tasks = step->facts.tasks;
    uint32_t task_count = step->facts.accepted.task_count;
    if (task_count < 2)
        return;
    AUTO_FREE uint64_t *weights = xcalloc(task_count, sizeof *weights);
    AUTO_FREE pid_t *pids = NULL;
    uint64_t total = 0;
    for (size_t i = MIN(cgroup_members(step->id, &pids), MAX_WEIGHED); i--;) {
        pid_t session = getsid(pids[i]);
        uint32_t task = task_count - 1; /* a stray goes to the first */
        while (task && tasks[task].start.pid != session)
            task--;
        uint64_t pages = private_pages(pids[i]);
        weights[task] += pages;
        total += pages;
    }
    for (uint32_t i = 0; total && i < task_count; i++)
        tasks[i].sampled_peak =
            MAX(tasks[i].sampled_peak, (uint64_t)((double)resident * weights[i] / total));
}

static void take_sample(struct step *step, const struct cgroup_usage *usage, bool is_due)
{
    share_out(step, usage->resident);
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
}

void sampling_note(struct step *step, const struct cgroup_usage *usage)
{
    if (!step->facts.result_us)
        take_sample(step, usage, false);
}

static void on_tick(UNUSED struct ev_loop *loop, ev_periodic *sampler, UNUSED int events)
{
    struct step *step = CONTAINER_OF(sampler, struct step, sampler);
    struct cgroup_usage usage;
    struct err ignored;
    if (cgroup_read_memory(step->id, &usage, &ignored) < 0)
        return;
    uint64_t stride = UINT64_C(1) << MIN(step->samples_kept / KEPT_PER_STRIDE, 32);
    bool is_due = step->samples_taken++ % stride == 0;
    step->samples_kept += is_due;
    take_sample(step, &usage, is_due);
}

void sampling_advance(struct step *step)
{
    uint32_t period = step->facts.accepted.sample_period;
    if (step->facts.result_us || !period) {
        ev_periodic_stop(main_loop(), &step->sampler);
    } else if (!ev_is_active(&step->sampler)) {
        /* On multiples of the period, so that one wake-up serves every step. */
        ev_periodic_init(&step->sampler, on_tick, 0, period, NULL);
        ev_periodic_start(main_loop(), &step->sampler);
    }
}
