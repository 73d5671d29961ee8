#include "slurmd/reconcile/gate.h"

#include "proto/types.h"

const struct view *view_of(const struct local_job *job, uint32_t id, const struct world *world)
{
    const struct view *view = id == job->id ? &job->view : &job->other_view;
    return view->epoch == world->epoch && view->job == id ? view : NULL;
}

const struct view *recent_view_of(const struct local_job *job, uint32_t id,
                                  const struct world *world)
{
    const struct view *view = view_of(job, id, world);
    return view && view->is_read && world->now <= view->recent_until ? view : NULL;
}

/* A controller that has forgotten a step gives its number to the next, and so does a rerun. */
bool is_step_seen(const struct local_job *job, const struct report *report,
                  const struct world *world)
{
    return report->end.step == NO_VAL32 ||
           (report->step_seen_in == world->epoch && report->step_seen_under == job->view.restart);
}

static bool is_step_known(const struct local_job *job, const struct report *report,
                          const struct world *world)
{
    return is_step_seen(job, report, world) && report->step_relation == SAME_STEP;
}

/*
 * The controller tells a node when its run ends, so RUNNING_HERE holds for the whole epoch. It
 * says nothing when it stops waiting for a node, so any other view holds only while it is recent.
 */
bool gate_allows(const struct local_job *job, const struct action *action,
                 const struct world *world)
{
    if (!action_is_write(action->kind))
        return true;
    bool is_about_run = action->kind == ACTION_SEND_EPILOG || action->kind == ACTION_SEND_MEMORY ||
                        action->kind == ACTION_SEND_BEGIN_TIME;
    if (is_about_run ? run_is_past(job, action->run)
                     : report_is_outdated(job, action->run, action->report))
        return false;
    enum relation relation = compare(&action->run->state, &job->view, world->epoch);
    const struct view *view = &job->view, *target = recent_view_of(job, action->job, world);
    bool is_recent = view->epoch == world->epoch && world->now <= view->recent_until;
    bool is_running = relation == RUNNING_HERE;
    bool takes_ends =
        is_running || (is_recent && (relation == COMPLETING_HERE || relation == ENDED));
    switch (action->kind) {
    case ACTION_SEND_STEP_END:
        return takes_ends && is_step_known(job, action->report, world);
    case ACTION_SEND_RESULT:
        return takes_ends;
    case ACTION_SEND_PROLOG:
    case ACTION_SEND_NOTICE:
        return is_running;
    case ACTION_SEND_CANCEL:
        return is_running && is_step_known(job, action->report, world);
    case ACTION_SEND_NOTE:
    case ACTION_SEND_REQUEUE:
        return is_running && is_recent && view->is_read;
    case ACTION_SEND_EPILOG: /* whichever run it is: the job cannot run again before the report */
        return is_recent && view->is_completing && view->is_here;
    case ACTION_SEND_MEMORY:
        return target && target->state == VIEW_PENDING &&
               target->restart == run_count(&action->run->state) + 1;
    case ACTION_SEND_BEGIN_TIME:
        return target && target->state == VIEW_PENDING && !target->is_completing &&
               target->restart == run_count(&action->run->state) + 1;
    default:
        return false;
    }
}
