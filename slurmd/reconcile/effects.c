/* What each action, and each reply, changes in a job. */
#include "slurmd/reconcile/driver.h"

#include "proto/codes.h"

#include <utlist.h>

static const double FIRST_PAUSE = 0.05, LONGEST_PAUSE = 30;
/*
 * A larger status hides an OOM kill, so a step's other nodes must repeat theirs first. They learn
 * of a restart when the controller calls them, which a job's termination has already done.
 */
static const double OOM_PAUSE = 10, OOM_PAUSE_AT_END = 2;

void view_replace(struct view *view, struct view with)
{
    free(view->script_host);
    free(view->comment);
    *view = with;
}

/* A replaced run shares its name with the one that took its place, which inherits its ends. */
void driver_store(struct driver *driver, const struct run *run, const struct report *report,
                  bool is_gone)
{
    if (run->is_replaced && !report)
        return;
    struct run_entry entry = { .has_end = report != NULL, .is_gone = is_gone, .state = run->state };
    if (report)
        entry.end = report->end;
    driver->owner->store(driver, &entry);
}

static void drop(struct driver *driver, struct run *run, struct report *report)
{
    if (report->kind == REPORT_STEP_END && report->delivery)
        driver_store(driver, run, report, true);
    DL_DELETE(run->reports, report);
    free(report);
}

/* An orphan's requeue was ours, though this daemon may not have stored that. */
static void own_requeue(struct driver *driver, const struct action *action)
{
    struct run_state *state = &action->run->state;
    if (action->tally.all <= state->after.all)
        return;
    state->after = action->tally;
    state->owes_begin_time = action->orphan != ORPHAN_RUN_LATER;
    state->owed_memory = action->report->memory;
    action->run->changed_at = driver->world.now;
    driver_store(driver, action->run, NULL, false);
}

static void change_state(struct driver *driver, struct run *run, uint8_t *flag, bool value)
{
    *flag = value;
    run->changed_at = driver->world.now;
    driver_store(driver, run, NULL, false);
}

void driver_apply(struct driver *driver, struct local_job *job, const struct action *action)
{
    struct run *run = action->run;
    struct report *report = action->report;
    double now = driver->world.now;
    /* Before the owner lets the step's journal go. */
    if (action->kind == ACTION_KEEP && report->kind == REPORT_STEP_END && !report->delivery)
        driver_store(driver, run, report, false);
    driver->owner->act(driver, job, action);
    own_requeue(driver, action);
    switch (action->kind) {
    case ACTION_DROP:
        drop(driver, run, report);
        break;
    case ACTION_KEEP:
    case ACTION_HOLD:
        report->taken_at = action->how ? now : report->taken_at;
        report->taken_in = action->kind == ACTION_KEEP ? driver->world.epoch : 0;
        report->delivery = report->delivery ?: action->how;
        report->is_unlisted = false; /* or the run's other steps would never be aborted */
        break;
    case ACTION_UNLIST:
        report->is_unlisted = true;
        report->not_before = now + REGISTRATION_INTERVAL;
        driver_register(driver, false);
        break;
    case ACTION_NAME:
        run->is_named = true;
        run->not_before = now + REGISTRATION_INTERVAL;
        if (driver->registration.state == MESSAGE_QUEUED)
            break; /* that one will name it, and a new epoch would only put it off */
        run->namings = job->view.is_completing && job->view.is_here ? 0 : run->namings + 1;
        driver_register(driver, false);
        break;
    case ACTION_END_RUN:
        change_state(driver, run, &run->state.is_over, true);
        break;
    case ACTION_SKIP_EPILOG_REPORT:
        job->view.epoch = run->state.owes_begin_time ? 0 : job->view.epoch;
        change_state(driver, run, &run->state.owes_epilog, false);
        break;
    case ACTION_SKIP_MEMORY:
        run->state.owed_memory = 0;
        driver_store(driver, run, NULL, false);
        break;
    case ACTION_SKIP_BEGIN_TIME:
        change_state(driver, run, &run->state.owes_begin_time, false);
        break;
    case ACTION_FORGET_RUN:
        driver_store(driver, run, NULL, true);
        DL_DELETE(job->runs, run);
        free(run);
        break;
    default:
        break;
    }
}

/* The controller has forgotten a requeue, so it knows this script by another count or id. */
static void note_forgotten_requeue(struct driver *driver, struct local_job *job)
{
    struct run *run = run_last_script(job);
    const struct view *view = &job->view;
    if (!run || compare(&run->state, view, view->epoch) != RUNNING_HERE ||
        (view->restart == run_count(&run->state) && view->run_id == run->state.name.id))
        return;
    run->state.forgotten = run->state.name.restart - view->restart;
    run->state.name.id = view->run_id;
    driver_store(driver, run, NULL, false);
}

static void take_view(struct driver *driver, struct local_job *job, struct view view)
{
    bool is_own = job->call.job == job->id;
    view.is_read = true;
    view.job = job->call.job;
    view.epoch = job->call_in;
    view.asked_at = job->call_at;
    view.recent_until = driver->world.now + driver->world.message_timeout;
    if (is_own && view.asked_at < job->news_at) {
        view_replace(&view, (struct view){ 0 });
        return;
    }
    view_replace(is_own ? &job->view : &job->other_view, view);
    if (is_own) {
        job->viewed_in = view.epoch;
        job->wants_view = false;
        note_forgotten_requeue(driver, job);
    }
}

static void take_step(struct driver *driver, struct local_job *job, const struct reply *reply)
{
    struct report *report = job->call.report;
    const struct step_end *end = &report->end;
    report->step_seen_in = job->call_in;
    report->step_seen_under = job->view.restart;
    report->step_relation = NO_STEP;
    if (reply->outcome == OUTCOME_TAKEN)
        report->step_relation =
            is_same_step(end->step, end->signed_at, reply->step_started) ? SAME_STEP : OTHER_STEP;
    if (report->delivery && end->ranks.status == SLURM_STATUS_OOM && !end->is_whole_step &&
        !report->not_before && report->step_relation == SAME_STEP)
        report->not_before =
            driver->world.now + (job->view.is_completing ? OOM_PAUSE_AT_END : OOM_PAUSE);
}

void driver_shorten_pauses(const struct driver *driver, struct run *run)
{
    for (struct report *report = run->reports; report; report = report->next)
        if (report->kind == REPORT_STEP_END && report->not_before)
            report->not_before = MIN(report->not_before, driver->world.now + OOM_PAUSE_AT_END);
}

/* The acknowledgement is only as good as the epoch in which the call left. */
static void take_acknowledgement(struct driver *driver, struct local_job *job, bool keeps)
{
    struct action action = job->call;
    struct report *report = action.report;
    action.how = action.kind == ACTION_SEND_REQUEUE ? action.how : DELIVERY_ACKNOWLEDGED;
    action.kind = keeps ? ACTION_KEEP : ACTION_DROP;
    action.tally = (struct tally){ 0 };
    driver_apply(driver, job, &action);
    if (keeps) {
        report->taken_in = job->call_in;
        report->not_before = 0;
    }
}

/* A job that cannot be requeued for its prolog's failure is cancelled, and its srun is told why. */
static void take_refused_requeue(struct driver *driver, struct local_job *job)
{
    struct action call = job->call;
    call.report->requeue_was_refused = true;
    if (call.report->kind != REPORT_PROLOG_FAILURE)
        return;
    struct report next = *call.report;
    next.leader = call.job;
    take_acknowledgement(driver, job, false);
    next.kind = REPORT_NOTICE;
    driver_report(driver, job, call.run, &next);
    next.kind = REPORT_CANCEL;
    driver_report(driver, job, call.run, &next);
}

static void pause_call(struct driver *driver, struct local_job *job)
{
    struct report *report = job->call.kind == ACTION_READ_JOB ? NULL : job->call.report;
    double now = driver->world.now;
    double pause = MIN(FIRST_PAUSE * (1 << MIN(job->pauses, 10)), LONGEST_PAUSE);
    job->pauses++;
    *(report ? &report->not_before : &job->not_before) =
        now + pause * driver->owner->chance(driver);
}

static void take_answer(struct driver *driver, struct local_job *job, struct reply *reply)
{
    struct action call = job->call;
    bool is_taken = reply->outcome == OUTCOME_TAKEN;
    switch (call.kind) {
    case ACTION_READ_JOB:
        take_view(driver, job, reply->view);
        break;
    case ACTION_READ_STEP:
        take_step(driver, job, reply);
        break;
    case ACTION_ASK_SCRIPT:
        call.report->script_seen_at = job->call_at;
        call.report->is_unwanted |= !is_taken;
        break;
    case ACTION_SEND_NOTE:
        call.report->noted_in = job->call_in;
        break;
    case ACTION_SEND_REQUEUE:
        if (is_taken)
            take_acknowledgement(driver, job, call.report->kind == REPORT_BATCH);
        else if (reply->outcome == OUTCOME_FORBIDDEN)
            take_refused_requeue(driver, job);
        else
            pause_call(driver, job);
        break;
    case ACTION_SEND_EPILOG: /* a termination that has come since wants a report of its own */
        if (job->call_at >= job->news_at)
            change_state(driver, call.run, &call.run->state.owes_epilog, false);
        break;
    case ACTION_SEND_MEMORY:
        call.kind = ACTION_SKIP_MEMORY;
        if (is_taken || call.run->memory_was_refused)
            driver_apply(driver, job, &call);
        call.run->memory_was_refused = !is_taken;
        break;
    case ACTION_SEND_BEGIN_TIME:
        call.run->component++;
        if (!job->view.leader)
            change_state(driver, call.run, &call.run->state.owes_begin_time, false);
        break;
    default:
        take_acknowledgement(driver, job,
                             call.kind != ACTION_SEND_NOTICE && call.kind != ACTION_SEND_CANCEL);
    }
}

/* A write is refused only if the controller is not as the view has it, or the job has ended. */
static bool belies_view(const struct local_job *job, enum outcome outcome)
{
    bool has_ended = job->view.state == VIEW_ENDED || job->view.state == VIEW_NODE_FAIL;
    return action_is_write(job->call.kind) && outcome != OUTCOME_TAKEN &&
           !(has_ended && outcome == OUTCOME_POINTLESS);
}

void driver_apply_reply(struct driver *driver, struct local_job *job, struct reply *reply)
{
    enum action_kind kind = job->call.kind;
    bool is_surprise = belies_view(job, reply->outcome);
    if (reply->outcome == OUTCOME_UNEXPECTED)
        pause_call(driver, job);
    else
        take_answer(driver, job, reply);
    if (is_surprise || kind == ACTION_SEND_REQUEUE || kind == ACTION_SEND_EPILOG)
        job->view.epoch = job->other_view.epoch = 0;
}
