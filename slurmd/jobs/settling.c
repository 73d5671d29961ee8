#include "slurmd/jobs/settling.h"

#include "common/loop.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/open_jobs.h"
#include "slurmd/jobs/report.h"
#include "slurmd/steps/receipts.h"

static const double SCAN_INTERVAL = 5, CHECK_INTERVAL = 5;

bool settling_is_over(const struct step *step)
{
    return step->facts.delivered_us &&
           (step->settled || step->superseded || step->id.step != STEP_BATCH);
}

static void for_unsettled(void (*visit)(struct step *step))
{
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (struct step *step = job->steps; step; step = step->next)
            if (step->facts.delivered_us && !settling_is_over(step))
                visit(step);
}

/* Had the controller that was seen after the time to save been a new one, it would have called. */
static void note_controller(struct step *step)
{
    double now = monotonic_seconds();
    if (!step->controller_seen_at && now > step->delivered_at + SETTLING_TIME_TO_SAVE)
        step->controller_seen_at = now;
    if (!step->awaits_launch && step->controller_seen_at &&
        now > step->controller_seen_at + SETTLING_TIME_TO_CALL) {
        step->settled = true;
        step_poke(step);
    }
}

static void on_scan(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    for_unsettled(note_controller);
}

void settling_advance(void)
{
    static ev_timer scan = { .cb = on_scan };
    static double last_scan;
    if (monotonic_seconds() < last_scan + SCAN_INTERVAL)
        return;
    last_scan = monotonic_seconds();
    /* After the request in hand, which may be that very call. */
    ev_feed_event(main_loop(), &scan, EV_TIMER);
}

void settling_check_all(void)
{
    receipts_check(EVERY_JOB);
    open_jobs_check_all();
    for_unsettled(report_check);
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (struct step *step = job->steps; step; step = step->next)
            completion_doubt(step);
}

static void on_check_due(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    settling_check_all();
}

void settling_check_soon(void)
{
    static ev_timer check = { .cb = on_check_due };
    if (!ev_is_active(&check))
        timer_set(&check, jittered(CHECK_INTERVAL));
}

void settling_confirm(struct step *step)
{
    step->settled = monotonic_seconds() > step->delivered_at + SETTLING_TIME_TO_SAVE;
}
