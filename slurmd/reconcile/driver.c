#include "slurmd/reconcile/driver.h"

#include <math.h>
#include <utlist.h>

static const double VIEW_AFTER_TURN = 1;
static const double DOUBT_AFTER_REGISTERING = 5, PROMPT_REGISTRATION = 1;

static void wake_soon(struct driver *driver)
{
    driver->owner->wake(driver, 0);
}

void driver_poke(struct driver *driver, struct local_job *job)
{
    if (job->is_poked)
        return;
    job->is_poked = true;
    DL_APPEND2(driver->poked, job, prev_poked, next_poked);
    wake_soon(driver);
}

static const char *subject_of(const struct action *action)
{
    static const char *const subjects[] = {
        [REPORT_STEP_END] = "step's completion",
        [REPORT_BATCH] = "result",
        [REPORT_LOST_STEP] = "result",
        [REPORT_PROLOG] = "prolog report",
        [REPORT_PROLOG_FAILURE] = "prolog report",
        [REPORT_NOTICE] = "notice",
        [REPORT_CANCEL] = "cancel",
    };
    if (action->report)
        return subjects[action->report->kind];
    return action->run && action->run->state.owes_epilog ? "epilog report" : "job query";
}

/* Does all that needs no call, and returns what comes after. */
static struct action next_call(struct driver *driver, struct local_job *job)
{
    struct decision decision;
    for (;;) {
        driver_look(driver, job);
        decision = decide(job, &driver->world);
        if (decision.action.kind == ACTION_WAIT || action_is_call(decision.action.kind))
            break;
        driver_apply(driver, job, &decision.action);
    }
    job->reason = decision.reason;
    job->wake_at = decision.wake_at ?: INFINITY;
    driver->jobs_wake_at = MIN(driver->jobs_wake_at, job->wake_at);
    if (decision.action.kind != ACTION_WAIT)
        job->message.subject = subject_of(&decision.action);
    outbox_set_precedence(&driver->outbox, &job->message, decision.precedes_registration);
    outbox_set_can_wait(&driver->outbox, &job->message, !decision.is_awaited);
    return decision.action;
}

static void wait_for(struct driver *driver, struct local_job *job, const struct action *call)
{
    enum message_state state = job->reason ? MESSAGE_PAUSED : MESSAGE_IDLE;
    if (!job->reason)
        job->pauses = 0;
    if (job->message.state == MESSAGE_SENDING && job->view.is_read)
        job->view.recent_until = MIN(job->view.recent_until, driver->world.now + VIEW_AFTER_TURN);
    outbox_move(&driver->outbox, &job->message, call->kind == ACTION_WAIT ? state : MESSAGE_QUEUED,
                driver->world.now);
}

/* Stored first, so that the next daemon knows of a requeue whose reply this one never saw. */
static void start_call(struct driver *driver, struct local_job *job, struct action call)
{
    job->call = call;
    if (call.kind == ACTION_SEND_REQUEUE && call.report->loss) {
        call.run->state.after = call.tally;
        call.run->state.owes_begin_time = call.orphan != ORPHAN_RUN_LATER;
        call.run->state.owed_memory = MAX(call.run->state.owed_memory, call.report->memory);
        call.run->changed_at = driver->world.now;
        call.run->component = 0;
        call.run->memory_was_refused = false;
        driver_store(driver, call.run, NULL, false);
    }
    driver->owner->call(driver, job);
}

static void take_turn(struct driver *driver, struct local_job *job)
{
    struct action call = next_call(driver, job);
    if (call.kind == ACTION_WAIT)
        wait_for(driver, job, &call);
    else
        start_call(driver, job, call);
}

bool driver_may_send(struct driver *driver, struct local_job *job)
{
    driver_look(driver, job);
    job->call_in = driver->world.epoch;
    job->call_at = driver->world.now;
    return gate_allows(job, &job->call, &driver->world);
}

static void note_outcome(struct driver *driver, enum outcome outcome)
{
    driver_look(driver, NULL);
    if (outcome == OUTCOME_UNANSWERED)
        outbox_note_failure(&driver->outbox, driver->world.now, driver->owner->chance(driver));
    else if (outcome != OUTCOME_WITHHELD)
        outbox_note_answer(&driver->outbox);
    wake_soon(driver);
}

/* A job keeps its turn from a read to the write that it allows, so that the view stays recent. */
void driver_take_reply(struct driver *driver, struct local_job *job, struct reply *reply)
{
    bool goes_on = !action_is_write(job->call.kind) || job->call.kind == ACTION_SEND_NOTE;
    note_outcome(driver, reply->outcome);
    if (was_answered(reply->outcome))
        driver_apply_reply(driver, job, reply);
    struct action call = next_call(driver, job);
    if (call.kind != ACTION_WAIT && goes_on && was_answered(reply->outcome))
        start_call(driver, job, call);
    else
        wait_for(driver, job, &call);
}

bool driver_take_epilog_report(struct driver *driver, struct local_job *job)
{
    if (job->message.state == MESSAGE_SENDING)
        return false;
    struct action call = next_call(driver, job);
    if (call.kind != ACTION_SEND_EPILOG)
        return false;
    call.kind = ACTION_SKIP_EPILOG_REPORT;
    driver_apply(driver, job, &call);
    return true;
}

void driver_enqueue(struct driver *driver, struct outbox_message *message)
{
    driver_look(driver, NULL);
    if (message->state == MESSAGE_IDLE)
        outbox_move(&driver->outbox, message, MESSAGE_QUEUED, driver->world.now);
    wake_soon(driver);
}

/* A controller that restarts calls only the nodes that have yet to register with it. */
static bool end_registration(struct driver *driver)
{
    for (struct local_job *job = driver->jobs; job && !driver->world.has_registered;
         job = job->next)
        driver_poke(driver, job);
    driver->world.has_registered = true;
    /* A late one may have reached another controller than the one that asked. */
    driver->registers_unasked |=
        driver->world.now > driver->registration.pending_since + PROMPT_REGISTRATION;
    if (driver->registers_unasked && !driver->doubt_at)
        driver->doubt_at =
            driver->world.now + DOUBT_AFTER_REGISTERING * driver->owner->chance(driver);
    driver->registers_unasked &= driver->registers_again;
    return driver->registers_again;
}

bool driver_end_attempt(struct driver *driver, struct outbox_message *message, enum outcome outcome)
{
    note_outcome(driver, outcome);
    bool is_answered = was_answered(outcome);
    bool goes_again = !is_answered || (message->is_registration && end_registration(driver));
    outbox_move(&driver->outbox, message, goes_again ? MESSAGE_QUEUED : MESSAGE_IDLE,
                driver->world.now);
    return is_answered;
}

/* A job whose result a restarted controller has forgotten would be missed, and run again. */
void driver_register(struct driver *driver, bool is_asked)
{
    driver_doubt(driver);
    driver->registers_again = true;
    driver->registers_unasked |= !is_asked;
    driver_enqueue(driver, &driver->registration);
}

bool driver_may_register(struct driver *driver)
{
    driver_look(driver, NULL);
    return !driver->is_epoch_new && !driver->outbox.preceding_count;
}

static void poke_due_jobs(struct driver *driver)
{
    driver->jobs_wake_at = INFINITY;
    for (struct local_job *job = driver->jobs; job; job = job->next) {
        if (driver->is_epoch_new && job->message.state == MESSAGE_SENDING)
            outbox_set_precedence(&driver->outbox, &job->message, true); /* until it has decided */
        if (driver->is_epoch_new || job->wake_at <= driver->world.now)
            driver_poke(driver, job);
        else
            driver->jobs_wake_at = MIN(driver->jobs_wake_at, job->wake_at);
    }
    driver->is_epoch_new = false;
}

/* Returns false if there was nothing to do. */
static bool advance_once(struct driver *driver)
{
    struct local_job *job = driver->poked;
    struct outbox_message *message;
    if (driver->is_epoch_new || driver->jobs_wake_at <= driver->world.now) {
        poke_due_jobs(driver);
    } else if (job) {
        DL_DELETE2(driver->poked, job, prev_poked, next_poked);
        job->is_poked = false;
        job->wake_at = INFINITY;
        if (job->message.state != MESSAGE_SENDING) {
            struct action call = next_call(driver, job);
            wait_for(driver, job, &call);
        }
    } else if (!(message = outbox_take(&driver->outbox, driver->world.now))) {
        return false;
    } else if (!message->send) {
        take_turn(driver, CONTAINER_OF(message, struct local_job, message));
    } else {
        driver->registers_again &= !message->is_registration;
        message->send(message);
    }
    return true;
}

void driver_advance(struct driver *driver)
{
    driver_look(driver, NULL);
    if (driver->doubt_at && driver->doubt_at <= driver->world.now) {
        driver->doubt_at = 0;
        driver_doubt(driver);
    }
    while (advance_once(driver))
        ;
    double at = MIN(driver->jobs_wake_at, driver->doubt_at ?: INFINITY);
    if (outbox_has_queued(&driver->outbox) && driver->outbox.not_before > driver->world.now)
        at = MIN(at, driver->outbox.not_before);
    driver->owner->wake(driver, at);
}

void driver_add_job(struct driver *driver, struct local_job *job, uint32_t id)
{
    *job = (struct local_job){ .id = id,
                               .message = { .subject = "job query", .job = id },
                               .wake_at = INFINITY };
    DL_APPEND(driver->jobs, job);
}

bool driver_remove_job(struct driver *driver, struct local_job *job)
{
    if (job->runs || job->wants_view || job->message.state == MESSAGE_SENDING)
        return false;
    outbox_set_precedence(&driver->outbox, &job->message, false);
    outbox_move(&driver->outbox, &job->message, MESSAGE_IDLE, driver->world.now);
    if (job->is_poked)
        DL_DELETE2(driver->poked, job, prev_poked, next_poked);
    DL_DELETE(driver->jobs, job);
    view_replace(&job->view, (struct view){ 0 });
    view_replace(&job->other_view, (struct view){ 0 });
    return true;
}

void driver_open(struct driver *driver, const struct driver_owner *owner)
{
    driver->owner = owner;
    driver->world.epoch = 1;
    driver->registration.subject = "registration";
    driver->registration.is_registration = true;
    driver_look(driver, NULL);
}

/* How long ago things happened is not stored, so each wait begins again. */
void driver_start(struct driver *driver)
{
    driver_note_deafness(driver);
    for (struct local_job *job = driver->jobs; job; job = job->next)
        for (struct run *run = job->runs; run; run = run->next) {
            run->changed_at = driver->world.now;
            for (struct report *report = run->reports; report; report = report->next)
                report->taken_at = report->taken_at ?: driver->world.now;
        }
}
