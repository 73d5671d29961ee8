/* The rows for a run that has no result: the note, the requeue, and the wait that it is spared. */
#include "slurmd/reconcile/decide.h"

static const double FIRST_POLL = 0.05, LONGEST_POLL = 5;
/* For a silent node that has the script. By then the controller has normally given up on it. */
static const double SCRIPT_TIMEOUT = 300;
static const double DEBT_TIMEOUT = 600;      /* the controller's own delay is long over */
static const uint32_t MOST_OOM_RETRIES = 20; /* in case a site's plugin undoes each increase */

static bool is_noted(const struct matter *matter)
{
    return matter->job->view.noted_run == matter->run->state.name.restart + 1;
}

/* The notes carry it between nodes. The node keeps its own too, since a site may rewrite them. */
static struct tally tally_with(const struct matter *matter)
{
    struct tally own = matter->run->state.before, noted = matter->job->view.tally;
    uint32_t all = matter->report->loss != LOSS_REQUEUED;
    uint32_t ran = all && !matter->report->never_ran && matter->report->loss != LOSS_OWN_OOM;
    if (!is_noted(matter))
        noted = (struct tally){ noted.all + all, noted.ran + ran };
    return (struct tally){ MAX(own.all + all, noted.all), MAX(own.ran + ran, noted.ran) };
}

static enum orphan_action choose(const struct matter *matter)
{
    const struct report *report = matter->report;
    const struct world *world = matter->world;
    struct tally tally = tally_with(matter);
    enum orphan_policy policy =
        report->loss == LOSS_NODE_OOM ? ORPHAN_REQUEUE : world->orphan_policy;
    if (!matter->job->view.may_requeue || report->requeue_was_refused)
        return ORPHAN_LET_FAIL;
    if (report->loss == LOSS_REQUEUED)
        return ORPHAN_RUN_LATER;
    if (report->loss == LOSS_OWN_OOM)
        return matter->job->view.leader || tally.all > MOST_OOM_RETRIES ? ORPHAN_LET_FAIL
                                                                        : ORPHAN_RUN_SOON;
    if (report->never_ran)
        return tally.all > world->orphan_retries ? ORPHAN_RUN_LATER : ORPHAN_RUN_SOON;
    if (policy != ORPHAN_REQUEUE)
        return policy == ORPHAN_HOLD ? ORPHAN_HOLD_BY_POLICY : ORPHAN_LET_FAIL;
    return tally.ran > world->orphan_retries ? ORPHAN_GIVE_UP : ORPHAN_RUN_SOON;
}

static struct action plan(const struct matter *matter, enum action_kind kind)
{
    enum orphan_action orphan = choose(matter);
    bool holds = orphan == ORPHAN_HOLD_BY_POLICY || orphan == ORPHAN_GIVE_UP;
    return (struct action){ .kind = kind,
                            .run = matter->run,
                            .report = matter->report,
                            .how = holds ? DELIVERY_HELD : DELIVERY_REQUEUED,
                            .orphan = orphan,
                            .tally = tally_with(matter) };
}

/* No message asks for NODE_FAIL, but the controller fails a job that registrations leave out. */
struct decision decide_hand_back(const struct matter *matter)
{
    const struct report *report = matter->report;
    if (report->is_unlisted && matter->world->now < report->not_before)
        return (struct decision){ .reason =
                                      "the controller is to find the job missing, and fail it",
                                  .wake_at = report->not_before };
    if (!recent_view_of(matter->job, matter->job->id, matter->world))
        return decide_to(matter, ACTION_READ_JOB);
    struct action action = plan(matter, ACTION_SEND_REQUEUE);
    bool fails = action.orphan == ORPHAN_LET_FAIL;
    if (fails && report->kind == REPORT_LOST_STEP)
        return decide_to(matter, ACTION_DROP);
    if (fails && loss_has_status(report->loss))
        action.kind = ACTION_SEND_RESULT;
    else if (!is_noted(matter) && report->noted_in != matter->world->epoch && !report->is_unlisted)
        action.kind = ACTION_SEND_NOTE;
    else if (fails)
        return decide_to(matter, ACTION_UNLIST);
    else
        action.job = matter->job->view.leader;
    return decide_to_write(matter, action);
}

/* The requeue may have been ours, with its reply lost. */
struct decision decide_orphan_is_over(const struct matter *matter, enum action_kind kind)
{
    const struct view *view = &matter->job->view;
    if (!view->is_read)
        return decide_to(matter, ACTION_READ_JOB);
    bool is_requeued =
        matter->relation != OTHER_JOB && view->restart > run_count(&matter->run->state);
    if (is_requeued && (is_noted(matter) || matter->run->state.owes_begin_time))
        return (struct decision){ .action = plan(matter, kind) };
    return decide_to_close(matter, kind,
                           view->state == VIEW_NODE_FAIL ? DELIVERY_NODE_FAIL : DELIVERY_STALE);
}

/*
 * The job must still depend on the step. A journal that could not be finished makes an orphan of a
 * step that was long since reported; and a script that has ended has a result of its own.
 */
struct decision decide_lost_step(const struct matter *matter)
{
    const struct report *report = matter->report;
    const struct view *view = &matter->job->view;
    if (matter->relation != RUNNING_HERE)
        return decide_orphan_is_over(matter, ACTION_DROP);
    if (!is_step_seen(matter->job, report, matter->world))
        return decide_to(matter, ACTION_READ_STEP);
    if (!view->is_read)
        return decide_to(matter, ACTION_READ_JOB);
    if (report->step_relation != SAME_STEP || !view->is_batch || !view->may_requeue)
        return decide_to(matter, ACTION_DROP);
    if (report->script_seen_at &&
        matter->world->now < report->script_seen_at + matter->world->message_timeout)
        return decide_hand_back(matter);

    uint32_t owner = view->leader ?: view->job;
    const struct view *script = view_of(matter->job, owner, matter->world);
    if (!script)
        return decide_to_read(matter, owner);
    if (script->state == VIEW_NO_JOB || report->not_before > report->made_at + SCRIPT_TIMEOUT)
        return decide_to(matter, ACTION_DROP);
    struct decision decision = decide_to(matter, ACTION_ASK_SCRIPT);
    decision.action.job = owner;
    return decision;
}

/*
 * For what is owed after a requeue. Returns true once a fresh read shows the run off this node, and
 * else sets `meanwhile`. `skip` gives the debt up.
 */
static bool has_left_node(const struct matter *matter, enum action_kind skip,
                          struct decision *meanwhile)
{
    double give_up_at = matter->run->changed_at + DEBT_TIMEOUT;
    if (run_is_past(matter->job, matter->run) || matter->relation == OTHER_JOB ||
        matter->world->now >= give_up_at)
        *meanwhile = decide_to(matter, skip);
    else if (matter->relation == NOT_KNOWN || !matter->job->view.is_read)
        *meanwhile = decide_to(matter, ACTION_READ_JOB);
    else if (matter->relation == RUNNING_HERE) /* the requeue is yet to come */
        *meanwhile = (struct decision){ .wake_at = give_up_at };
    else
        return true;
    return false;
}

/* It goes before the epilog report, without which the job cannot start again. */
struct decision decide_memory(const struct matter *matter)
{
    const struct view *view = &matter->job->view;
    struct decision meanwhile;
    if (!has_left_node(matter, ACTION_SKIP_MEMORY, &meanwhile))
        return meanwhile;
    if (view->state != VIEW_PENDING || view->restart != run_count(&matter->run->state) + 1)
        return decide_to(matter, ACTION_SKIP_MEMORY);
    return decide_to_write(matter, (struct action){ .kind = ACTION_SEND_MEMORY });
}

/*
 * batch_requeue_fini() delays a requeued job by cred_expire + 1 s, once its last node has reported.
 * Each component of a heterogeneous job has its own delay, and their ids follow the leader's.
 */
struct decision decide_begin_time(const struct matter *matter)
{
    const struct run *run = matter->run;
    const struct world *world = matter->world;
    struct decision meanwhile;
    if (!has_left_node(matter, ACTION_SKIP_BEGIN_TIME, &meanwhile))
        return meanwhile;
    if (world->now < run->unsafe_until)
        return (struct decision){ .reason = "the controller may still signal or requeue this run",
                                  .wake_at = run->unsafe_until };

    uint32_t leader = matter->job->view.leader;
    uint32_t id = leader ? leader + run->component : matter->job->id;
    const struct view *view = view_of(matter->job, id, world);
    if (!view)
        return decide_to_read(matter, id);
    if (view->state != VIEW_PENDING || view->restart != run_count(&run->state) + 1 ||
        view->leader != leader)
        return decide_to(matter, ACTION_SKIP_BEGIN_TIME);
    if (!view->is_completing && world->is_healthy)
        return decide_to_write(matter,
                               (struct action){ .kind = ACTION_SEND_BEGIN_TIME, .job = id });

    double waited = view->asked_at - run->changed_at;
    double poll_at = view->asked_at + MAX(FIRST_POLL, MIN(waited / 4, LONGEST_POLL));
    if (world->now >= poll_at)
        return decide_to_read(matter, id);
    return (struct decision){ .reason = view->is_completing
                                            ? "the job's nodes have yet to finish with this run"
                                            : "the node has yet to pass its health check",
                              .wake_at = poll_at };
}
