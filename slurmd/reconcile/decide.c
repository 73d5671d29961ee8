#include "slurmd/reconcile/decide.h"

#include "proto/types.h"

enum {
    MAX_KEPT_REPORTS = 1024,           /* of one run; a job can end dozens of steps in a second */
    MAX_PAUSES_BEFORE_REGISTERING = 8, /* some seconds of unexpected codes */
};
static const double SLOW_POLL = 300, TERMINATION_ON_ITS_WAY = 0.5, TALLY_LIFE = 24 * 3600;

struct decision decide_to(const struct matter *matter, enum action_kind kind)
{
    struct action action = {
        .kind = kind, .run = matter->run, .report = matter->report, .job = matter->job->id
    };
    return (struct decision){ .action = action };
}

struct decision decide_to_read(const struct matter *matter, uint32_t job)
{
    struct decision decision = decide_to(matter, ACTION_READ_JOB);
    decision.action.job = job;
    return decision;
}

struct decision decide_to_write(const struct matter *matter, struct action write)
{
    write.run = matter->run;
    write.report = matter->report;
    write.job = write.job ?: matter->job->id;
    if (gate_allows(matter->job, &write, matter->world))
        return (struct decision){ .action = write };
    return decide_to_read(matter,
                          write.kind == ACTION_SEND_BEGIN_TIME ? write.job : matter->job->id);
}

struct decision decide_to_close(const struct matter *matter, enum action_kind kind,
                                enum delivery how)
{
    struct decision decision = decide_to(matter, kind);
    decision.action.how = how;
    return decision;
}

static struct decision write_plainly(const struct matter *matter, enum action_kind kind)
{
    return decide_to_write(matter, (struct action){ .kind = kind });
}

static struct decision drop(const struct matter *matter)
{
    return decide_to_close(matter, ACTION_DROP, DELIVERY_STALE);
}

/* The controller shows no need of the report. It may forget that as it may an acknowledgement. */
static struct decision keep(const struct matter *matter, enum delivery how)
{
    const struct report *report = matter->report;
    if (!report->delivery)
        return decide_to_close(matter, ACTION_KEEP, how);
    double since = MAX(report->taken_at, matter->run->changed_at);
    bool may_be_new = matter->relation == MOVED_ON || matter->relation == COMPLETING_HERE;
    bool is_saved = !may_be_new && matter->job->view.asked_at > since + CONTROLLER_TIME_TO_SAVE;
    return decide_to(matter, is_saved ? ACTION_DROP : ACTION_KEEP);
}

static struct decision decide_step_end(const struct matter *matter)
{
    const struct report *report = matter->report;
    bool may_run = matter->relation == RUNNING_HERE || matter->relation == COMPLETING_HERE;
    if (!may_run && (report->delivery || matter->relation != ENDED))
        return keep(matter, DELIVERY_STALE);
    if (!is_step_seen(matter->job, report, matter->world))
        return decide_to(matter, ACTION_READ_STEP);
    if (report->step_relation == SAME_STEP)
        return write_plainly(matter, ACTION_SEND_STEP_END);
    if (report->step_relation == OTHER_STEP)
        return drop(matter);
    return keep(matter, DELIVERY_ACKNOWLEDGED);
}

/* Nothing tells the node if the job is cancelled meanwhile, or starts elsewhere. */
static struct decision await_launch(const struct matter *matter)
{
    double poll_at = matter->job->view.asked_at + SLOW_POLL;
    if (!matter->report->delivery)
        return decide_to_close(matter, ACTION_HOLD, DELIVERY_STALE);
    if (matter->world->now >= poll_at)
        return decide_to(matter, ACTION_READ_JOB);
    return (struct decision){ .wake_at = poll_at };
}

static struct decision decide_batch(const struct matter *matter)
{
    const struct report *report = matter->report;
    if (matter->relation == BEHIND)
        return await_launch(matter);
    if (matter->relation == RUNNING_HERE)
        return report->loss ? decide_hand_back(matter) : write_plainly(matter, ACTION_SEND_RESULT);
    if (report->delivery)
        return keep(matter, report->delivery);
    const struct view *view = &matter->job->view;
    bool was_spared_requeue = loss_has_status(report->loss) && view->is_read &&
                              view->restart == run_count(&matter->run->state);
    if (report->loss && report->loss != LOSS_REQUEUED && !was_spared_requeue)
        return decide_orphan_is_over(matter, ACTION_KEEP);
    if (matter->relation == COMPLETING_HERE || matter->relation == ENDED) /* for accounting */
        return write_plainly(matter, ACTION_SEND_RESULT);
    return keep(matter, DELIVERY_STALE);
}

/*
 * A controller that missed the last daemon has the node as not responding. If srun then asks for
 * its first step, _pick_step_nodes() says that the node is busy, and srun sleeps for minutes.
 */
static struct decision decide_prolog(const struct matter *matter)
{
    double latest = matter->report->made_at + matter->world->message_timeout;
    if (!matter->world->has_registered && matter->world->now < latest)
        return (struct decision){ .reason = "the node is to register first", .wake_at = latest };
    return write_plainly(matter, ACTION_SEND_PROLOG);
}

/* The kinds that mean something only while the run goes on. */
static struct decision decide_request(const struct matter *matter)
{
    const struct report *report = matter->report;
    struct action write = { .kind = ACTION_SEND_CANCEL, .job = report->leader };
    if (matter->relation != RUNNING_HERE)
        return drop(matter);
    if (report->kind == REPORT_PROLOG)
        return decide_prolog(matter);
    if (report->kind == REPORT_NOTICE) {
        write.kind = ACTION_SEND_NOTICE;
    } else if (report->kind == REPORT_PROLOG_FAILURE) {
        /* Only the controller's word counts: in a launch from srun, the user names the leader. */
        write = (struct action){ .kind = ACTION_SEND_REQUEUE, .job = matter->job->view.leader };
    } else if (!is_step_seen(matter->job, report, matter->world)) {
        return decide_to(matter, ACTION_READ_STEP);
    } else if (report->step_relation != SAME_STEP) {
        return drop(matter);
    }
    return decide_to_write(matter, write);
}

/* A step's end is sent only once if it could not be told from a later step's of that number. */
static bool may_be_repeated(const struct report *report)
{
    return report->kind != REPORT_STEP_END ||
           (report->end.signed_at && report->end.step != STEP_INTERACTIVE);
}

static struct decision decide_report(const struct matter *matter)
{
    const struct report *report = matter->report;
    const struct world *world = matter->world;
    bool is_taken = report->taken_in == world->epoch;
    if (report->is_unwanted || report_is_outdated(matter->job, matter->run, report) ||
        (report->delivery && !may_be_repeated(report)) ||
        (is_taken && report->taken_at < world->saved_before))
        return drop(matter);
    if (is_taken)
        return (struct decision){ 0 };
    if (matter->relation == NOT_KNOWN)
        return decide_to(matter, ACTION_READ_JOB);
    switch (report->kind) {
    case REPORT_STEP_END:
        return decide_step_end(matter);
    case REPORT_BATCH:
        return decide_batch(matter);
    case REPORT_LOST_STEP:
        return decide_lost_step(matter);
    default:
        return decide_request(matter);
    }
}

/*
 * Only a termination or an abort stops a run's steps, and says what an epilog needs.
 * validate_jobs_on_node() sends one for any job that is named and does not run here, unless that
 * ended within MessageTimeout. A forgotten launch may yet come again, so its steps are left to run.
 */
static bool asks_for_end(const struct matter *matter, bool has_steps)
{
    const struct world *world = matter->world;
    bool has_use = has_steps ? matter->relation != BEHIND : world->has_epilog;
    return has_use && matter->run->namings * REGISTRATION_INTERVAL <=
                          world->message_timeout + 2 * REGISTRATION_INTERVAL;
}

/* The controller sends a termination, a suspension or a resumption once, heard or not. */
static struct decision decide_open_run(const struct matter *matter, bool has_steps)
{
    const struct local_job *job = matter->job;
    double name_at = MAX(job->view.asked_at + TERMINATION_ON_ITS_WAY, matter->run->not_before);
    /* After a rollback, a registration must list a rerun by the id that the controller has. */
    const struct run_state *state = &matter->run->state;
    if (matter->relation == NOT_KNOWN && state->has_script && state->name.id && state->name.restart)
        return (struct decision){ decide_to(matter, ACTION_READ_JOB).action,
                                  .precedes_registration = true };
    switch (matter->relation) {
    case NOT_KNOWN:
        if (has_steps && !job->was_suspended && !matter->run->is_named &&
            job->viewed_in >= matter->world->deaf_in)
            break;
        return decide_to(matter, ACTION_READ_JOB);
    case RUNNING_HERE:
        if (!job->view.is_read || job->view.is_suspended == job->is_suspended)
            break;
        return decide_to(matter, job->is_suspended ? ACTION_RESUME : ACTION_SUSPEND);
    default:
        if (matter->relation != COMPLETING_HERE && !asks_for_end(matter, has_steps))
            return decide_to(matter, has_steps ? ACTION_WAIT : ACTION_END_RUN);
        if (matter->world->now >= name_at)
            return decide_to(matter, ACTION_NAME);
        return (struct decision){ .reason = "the controller is to end the job here",
                                  .wake_at = name_at };
    }
    return (struct decision){ 0 };
}

/* It goes last: the controller then calls any step that it still has cancelled. */
static struct decision decide_epilog(const struct matter *matter, bool is_clear)
{
    const struct local_job *job = matter->job;
    if (run_is_past(job, matter->run))
        return decide_to(matter, ACTION_SKIP_EPILOG_REPORT);
    if (!is_clear || job->scripts_are_busy)
        return (struct decision){ 0 };
    struct decision decision = write_plainly(matter, ACTION_SEND_EPILOG);
    if (decision.action.kind == ACTION_READ_JOB && recent_view_of(job, job->id, matter->world))
        return decide_to(matter, ACTION_SKIP_EPILOG_REPORT);
    return decision;
}

/* A controller that has forgotten a run's end ends it again, which must run no second epilog. */
static struct decision decide_on_last_look(const struct matter *matter)
{
    const struct world *world = matter->world;
    bool is_here = matter->relation == RUNNING_HERE || matter->relation == COMPLETING_HERE;
    double poll_at = matter->job->view.asked_at + SLOW_POLL;
    if (!world->has_epilog || (matter->job->viewed_in == world->epoch && !is_here))
        return decide_to(matter, ACTION_FORGET_RUN);
    if (!is_here || world->now >= poll_at)
        return decide_to(matter, ACTION_READ_JOB);
    return (struct decision){ .wake_at = poll_at };
}

/* An ended run is kept to refuse its credentials, and to pass its tally on to the next. */
static struct decision decide_to_forget(const struct matter *matter)
{
    const struct run *run = matter->run;
    const struct world *world = matter->world;
    bool may_return = run->state.after.all && matter->relation != OTHER_JOB &&
                      matter->relation != ENDED && matter->relation != COMPLETING_HERE;
    double forget_at = run->changed_at + (may_return ? TALLY_LIFE : world->credential_life + 1);
    if (run_is_past(matter->job, run))
        return decide_to(matter, ACTION_FORGET_RUN);
    if (world->now >= forget_at)
        return decide_on_last_look(matter);
    if (may_return && matter->job->viewed_in < world->deaf_in)
        return decide_to(matter, ACTION_READ_JOB);
    return (struct decision){ .wake_at = forget_at };
}

/* The highest goes first. */
enum rank {
    RANK_NONE,
    RANK_CHECK,   /* a call that only makes sure, or is about no report */
    RANK_UNHEARD, /* a call about a script's result, or a report that the controller never had */
    RANK_LOCAL,   /* work on the node */
};

static enum rank rank_of(const struct action *action)
{
    if (action->kind == ACTION_WAIT)
        return RANK_NONE;
    if (!action_is_call(action->kind))
        return RANK_LOCAL;
    const struct report *report = action->report;
    return report && (!report->delivery || report->kind == REPORT_BATCH) ? RANK_UNHEARD
                                                                         : RANK_CHECK;
}

/* Adds `one` to `all`. Returns whether the controller is still to hear of it. */
static bool weigh(struct decision *all, struct decision one, const struct matter *matter)
{
    const struct report *report = one.action.report;
    double not_before = MAX(matter->job->not_before, report ? report->not_before : 0);
    bool is_call = action_is_call(one.action.kind);

    /* Registering after a boot, or without a job whose result it forgot, would lose that result. */
    one.precedes_registration |= rank_of(&one.action) == RANK_UNHEARD && report &&
                                 !report->is_unlisted && report->made_in != matter->world->epoch;
    all->precedes_registration |=
        one.precedes_registration && matter->job->pauses < MAX_PAUSES_BEFORE_REGISTERING;
    if (is_call && matter->world->now < not_before)
        one = (struct decision){ .reason = "it is about to be tried again", .wake_at = not_before };
    else if (is_call)
        one.reason = "the controller has yet to answer";
    const struct run *run = one.action.run;
    all->is_awaited |=
        is_call && (report ? !report->delivery
                           : !run || run->state.owes_epilog || run->state.owes_begin_time ||
                                 run->state.owed_memory);

    if (rank_of(&one.action) > rank_of(&all->action)) {
        all->action = one.action;
        all->reason = one.reason;
    }
    all->reason = all->reason ?: one.reason;
    if (one.wake_at && (!all->wake_at || one.wake_at < all->wake_at))
        all->wake_at = one.wake_at;
    return one.reason || one.action.kind != ACTION_WAIT;
}

/* Returns whether the run has a step that runs. `is_clear` is cleared if anything is unsaid. */
static bool weigh_reports(struct decision *all, struct matter matter, bool *is_clear)
{
    bool has_steps = false;
    size_t count = 0;
    for (matter.report = matter.run->reports; matter.report; matter.report = matter.report->next) {
        has_steps |= matter.report->kind == REPORT_RUNNING;
        if (matter.report->kind == REPORT_RUNNING || weigh(all, decide_report(&matter), &matter))
            *is_clear = false;
        if (matter.report->kind == REPORT_STEP_END && matter.report->delivery &&
            ++count > MAX_KEPT_REPORTS) {
            struct matter oldest = matter;
            oldest.report = matter.run->reports;
            while (oldest.report->kind != REPORT_STEP_END || !oldest.report->delivery)
                oldest.report = oldest.report->next;
            weigh(all, drop(&oldest), &oldest);
        }
    }
    return has_steps;
}

struct decision decide(const struct local_job *job, const struct world *world)
{
    struct decision all = { 0 };
    struct matter matter = { .job = job, .world = world };
    bool is_clear = true;
    if (job->wants_view)
        weigh(&all, decide_to(&matter, ACTION_READ_JOB), &matter);
    for (matter.run = job->runs; matter.run; matter.run = matter.run->next) {
        matter.relation = compare(&matter.run->state, &job->view, world->epoch);
        bool has_steps = weigh_reports(&all, matter, &is_clear);
        if (!matter.run->state.is_over)
            weigh(&all, decide_open_run(&matter, has_steps), &matter);
    }
    for (matter.run = job->runs; matter.run; matter.run = matter.run->next) {
        const struct run *run = matter.run;
        matter.relation = compare(&run->state, &job->view, world->epoch);
        if (run->state.owed_memory)
            weigh(&all, decide_memory(&matter), &matter);
        else if (run->state.owes_epilog)
            weigh(&all, decide_epilog(&matter, is_clear), &matter);
        else if (run->state.owes_begin_time)
            weigh(&all, decide_begin_time(&matter), &matter);
        else if (run->state.is_over && !run->reports && !run->users && !job->scripts_are_busy &&
                 !job->wants_view)
            weigh(&all, decide_to_forget(&matter), &matter);
    }
    return all;
}
