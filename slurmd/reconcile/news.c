/* What the node hears from the controller, and finds out for itself, becomes runs and reports. */
#include "slurmd/reconcile/driver.h"

#include "common/alloc.h"

#include <utlist.h>

static const double TERMINATION_LIFE = 5; /* as a view */

/* The controller spoke of the job at `at`, so any view that was asked for earlier is void. */
static void take_news(struct driver *driver, struct local_job *job, double at)
{
    job->news_at = MAX(job->news_at, at);
    if (job->view.asked_at < at)
        job->view.epoch = 0;
    driver_poke(driver, job);
}

/* One new epoch serves all the requests that wait. One for each would void the others' views. */
static void note_restart(struct driver *driver, const struct run_request *sign)
{
    if (driver->epoch_began <= sign->arrived_at)
        driver_doubt(driver);
}

enum judgement driver_judge(struct driver *driver, struct local_job *job,
                            const struct run_request *request)
{
    driver_look(driver, job);
    enum judgement judgement = judge(job, request, &driver->world);
    if (judgement == JUDGE_ASK) {
        /* A user's requests are no word of the controller's, and must not void its answers. */
        if (request->kind != REQUEST_STEP && request->kind != REQUEST_FILE)
            take_news(driver, job, request->arrived_at);
        job->wants_view = true;
        driver_poke(driver, job);
    } else if (judgement == JUDGE_SKIP) {
        note_restart(driver, request);
        driver_poke(driver, job);
    } else if (judgement == JUDGE_REFUSE && run_last_script(job)) {
        /* The controller may have forgotten what it was told of the script, and the note too. */
        struct report *batch = report_find(run_last_script(job), REPORT_BATCH, STEP_BATCH);
        if (batch)
            batch->taken_in = batch->noted_in = 0;
        driver_poke(driver, job);
    }
    return judgement;
}

/*
 * One that was made before the epoch began may have been overtaken by what the node missed. Its
 * time is in whole seconds, so it can be one older than it looks.
 */
uint64_t driver_epoch_of_launch(const struct driver *driver, const struct run_request *request)
{
    bool is_fresh = request->arrived_at - request->age - 1 >= driver->epoch_began;
    return is_fresh ? driver->world.epoch : 0;
}

static void imply_view(struct driver *driver, struct local_job *job,
                       const struct run_request *request, enum view_state state)
{
    job->viewed_in = driver->world.epoch;
    view_replace(&job->view,
                 (struct view){
                     .epoch = driver->world.epoch,
                     .asked_at = request->arrived_at,
                     .recent_until = request->arrived_at - request->age + TERMINATION_LIFE,
                     .state = state,
                     .job = job->id,
                     .restart = request->name.restart,
                     .uid = request->name.uid,
                     .run_id = request->name.id,
                     .is_completing = state != VIEW_RUNNING,
                     .is_here = true,
                 });
}

/* Every other run is one that the controller is past, or a job that it has forgotten. */
static struct run *begin_run(struct driver *driver, struct local_job *job,
                             const struct run_name *name)
{
    for (struct run *run = job->runs; run; run = run->next) {
        run->state.is_over = true;
        run->is_replaced |= run->state.name.restart == name->restart;
        driver_store(driver, run, NULL, run->state.name.restart > name->restart);
        run->is_replaced |= run->state.name.restart > name->restart;
    }
    return run_get(job, name);
}

struct run *driver_take_launch(struct driver *driver, struct local_job *job,
                               const struct run_request *request)
{
    struct run *run = run_last(job);
    bool joins = run && launch_joins(run, request);
    if (!joins) {
        if (run && run->state.name.restart >= request->name.restart)
            note_restart(driver, request); /* it has forgotten that run */
        run = begin_run(driver, job, &request->name);
        take_news(driver, job, request->arrived_at);
        if (!job->view.epoch && driver_epoch_of_launch(driver, request))
            imply_view(driver, job, request, VIEW_RUNNING);
    } else if (compare(&run->state, &job->view, job->view.epoch) != RUNNING_HERE ||
               job->view.restart != run_count(&run->state)) {
        take_news(driver, job, request->arrived_at);
    }
    if (request->kind == REQUEST_SCRIPT && !request->must_wait) {
        run->state.name = request->name;
        run->state.has_script = true;
    }
    if (!joins || request->kind == REQUEST_SCRIPT)
        driver_store(driver, run, NULL, false);
    return run;
}

/* If the controller had to be asked, it is the node's last run that has ended. */
static struct run *find_terminated(struct driver *driver, struct local_job *job,
                                   const struct run_request *request)
{
    struct run *last = run_last(job);
    struct run_name name = request->name;
    bool is_named = request->kind == REQUEST_TERMINATION && name.restart != NO_RESTART_COUNT;
    if (last && (!is_named || name.restart <= last->state.name.restart))
        return last;
    if (!is_named)
        name.restart = job->view.restart - (job->view.state == VIEW_PENDING && job->view.restart);
    name.id = 0; /* after a requeue it may be the next run's */
    return begin_run(driver, job, &name);
}

struct run *driver_take_termination(struct driver *driver, struct local_job *job,
                                    const struct run_request *request)
{
    struct run *run = find_terminated(driver, job, request);
    bool is_repeat = run->state.is_over;
    if (is_repeat) /* perhaps by a controller that has restarted, and has yet to call */
        note_restart(driver, request);
    take_news(driver, job, request->arrived_at);
    /*
     * A termination shows that the job has ended only if it is fresh, is the first, and is not for
     * a requeue. Otherwise the job's next run may have begun already.
     */
    if (!job->view.epoch && !is_repeat && !request->may_run_again &&
        driver_epoch_of_launch(driver, request))
        imply_view(driver, job, request, VIEW_ENDED);
    run->state.is_over = true;
    run->state.ended = request->ended;
    run->state.owes_epilog |= request->kind == REQUEST_TERMINATION;
    run->is_named = false;
    driver_shorten_pauses(driver, run);
    run->changed_at = driver->world.now;
    driver_store(driver, run, NULL, false);
    return run;
}

void driver_doubt_job(struct driver *driver, struct local_job *job)
{
    driver_look(driver, job);
    take_news(driver, job, driver->world.now);
}

void driver_take_suspension(struct driver *driver, struct local_job *job, bool is_suspended)
{
    driver_look(driver, job);
    job->news_at = driver->world.now;
    job->view.is_suspended = is_suspended;
}

void driver_forget_step(struct driver *driver, struct local_job *job, struct run *run,
                        uint32_t step)
{
    struct report *running = report_find(run, REPORT_RUNNING, step);
    if (running)
        DL_DELETE(run->reports, running);
    free(running);
    driver_poke(driver, job);
}

/*
 * A new step has the number of an old one, so the controller has forgotten one of the two. If their
 * credentials' times differ, its record of the step says which; else the old one gives way.
 */
static void take_number(struct driver *driver, struct report *old, const struct step_end *next)
{
    if (old->kind != REPORT_BATCH && step_is_dated(next->step, old->end.signed_at) &&
        old->end.signed_at != next->signed_at)
        driver_doubt(driver);
    else
        old->is_unwanted = true;
}

void driver_report(struct driver *driver, struct local_job *job, struct run *run,
                   const struct report *report)
{
    driver_look(driver, NULL);
    if (report->kind == REPORT_STEP_END || report->kind == REPORT_BATCH)
        driver_forget_step(driver, job, run, report->end.step);
    for (struct report *old = run->reports; old && report->kind == REPORT_RUNNING; old = old->next)
        if (old->end.step == report->end.step)
            take_number(driver, old, &report->end);
    struct report *copy = xmemdup(report, sizeof *report);
    copy->is_unwanted &= report->kind != REPORT_STEP_END; /* the step's own record decides that */
    copy->step_seen_under = run->state.name.restart;
    copy->made_in = driver->world.epoch;
    copy->made_at = driver->world.now;
    DL_APPEND(run->reports, copy);
    driver_poke(driver, job);
}
