#include "slurmd/steps/gpu_use.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/gpu/monitor.h"
#include "slurmd/jobs/job.h"
#include "slurmd/steps/gpu_sample.h"

#include <string.h>

/* In seconds. */
static const uint32_t USUAL_PERIOD = 30; /* where the site keeps no accounts */
static const double FRESH = 0.5, PATIENCE = 1;
static const int64_t LATEST_ALARM_US = 500000; /* after the result */

static struct waiter {
    void (*done)(void *context);
    void *context;
    struct waiter *next;
} * waiters;

static bool is_sampling;
static double sampled_at;

static void release_waiters(void);

static void on_patience_over(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    release_waiters();
}

static ev_timer patience = { .cb = on_patience_over };

static void release_waiters(void)
{
    ev_timer_stop(main_loop(), &patience);
    while (waiters) {
        AUTO_FREE struct waiter *waiter = waiters;
        waiters = waiter->next;
        waiter->done(waiter->context);
    }
}

static void on_sampled(void)
{
    is_sampling = false;
    release_waiters();
}

static void sample(void)
{
    if (is_sampling)
        return;
    is_sampling = true;
    sampled_at = monotonic_seconds();
    gpu_sample_start(on_sampled);
}

static void on_tick(UNUSED struct ev_loop *loop, UNUSED ev_periodic *periodic, UNUSED int events)
{
    sample();
}

static uint32_t period_of(const struct step *step)
{
    if (node.conf->no_gpu_accounting)
        return 0;
    return node.conf->accounting ? step->facts.accepted.sample_period : USUAL_PERIOD;
}

static bool was_on_gpus_lately(const struct facts *facts)
{
    return facts->tasks_started &&
           (!facts->result_us || wall_clock_us() < facts->result_us + LATEST_ALARM_US);
}

static void on_alarm(const struct gpu_alarm *alarm)
{
    log_sparingly(LEVEL_WARNING, "%s reports Xid %u", alarm->id, alarm->xid);
    for (struct job *job = job_first(); job; job = job_next(job))
        for (struct step *step = job->steps; step; step = step->next)
            for (uint32_t i = 0; was_on_gpus_lately(&step->facts) && i < step->facts.gpu_count; i++)
                if (strcmp(step->facts.gpus[i].held.id, alarm->id) == 0)
                    step_record(step, &(struct record){ .type = RECORD_GPU_ERROR,
                                                        .gpu_error = { i, alarm->xid } });
}

/* On multiples of the period, so that the wake-up is that of the other samples. */
static void plan(void)
{
    static ev_periodic sampler = { .cb = on_tick };
    uint32_t shortest = 0;
    bool has_any = false;
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next) {
            uint32_t period = step->is_on_gpus ? period_of(step) : 0;
            has_any |= step->is_on_gpus;
            shortest = shortest && period ? MIN(shortest, period) : shortest ?: period;
        }
    monitor_alarm_watcher = on_alarm;
    monitor_keep(NEEDED_BY_STEPS, has_any);
    if (ev_is_active(&sampler) && sampler.interval == shortest)
        return;
    ev_periodic_stop(main_loop(), &sampler);
    ev_periodic_set(&sampler, 0, shortest, NULL);
    if (shortest)
        ev_periodic_start(main_loop(), &sampler);
}

void gpu_use_advance(struct step *step)
{
    bool is_on_gpus = step->facts.gpu_count && !step->facts.result_us;
    if (is_on_gpus == step->is_on_gpus)
        return;
    step->is_on_gpus = is_on_gpus;
    gpu_sample_store(step, true);
    plan();
}

void gpu_use_refresh(const struct step *step, void (*done)(void *context), void *context)
{
    if (!step->is_on_gpus || node.conf->no_gpu_accounting ||
        (!is_sampling && monotonic_seconds() < sampled_at + FRESH)) {
        done(context);
        return;
    }
    if (!waiters)
        timer_set(&patience, PATIENCE);
    struct waiter *waiter = NEW(struct waiter);
    *waiter = (struct waiter){ done, context, waiters };
    waiters = waiter;
    sample();
}
