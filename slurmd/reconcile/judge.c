#include "slurmd/reconcile/judge.h"

bool launch_joins(const struct run *run, const struct run_request *request)
{
    const struct run_name *own = &run->state.name, *name = &request->name;
    if (run->state.is_over || run_count(&run->state) != name->restart ||
        (own->uid && own->uid != name->uid) || (own->id && name->id && own->id != name->id))
        return false;
    return !run->state.has_script ||
           (request->kind != REQUEST_SCRIPT && report_find(run, REPORT_RUNNING, STEP_BATCH));
}

/* Whether the controller is still to hear how the script ended. Nobody hears of an aborted one. */
static bool will_report(const struct local_job *job, const struct run *run)
{
    const struct report *batch = report_find(run, REPORT_BATCH, STEP_BATCH);
    if (batch)
        return !batch->is_unwanted;
    return (!run->state.is_over || run->state.owes_epilog || run_is_past(job, run)) &&
           report_find(run, REPORT_RUNNING, STEP_BATCH);
}

/* A script that the controller cut short, and then forgot, has no result to offer. */
static bool stands_for(const struct local_job *job, const struct run *run,
                       const struct run_name *name)
{
    const struct report *batch = report_find(run, REPORT_BATCH, STEP_BATCH);
    return run->state.name.fingerprint == name->fingerprint &&
           name->restart <= run_count(&run->state) && will_report(job, run) &&
           (batch ? batch->loss != LOSS_REQUEUED : !run->state.is_over);
}

/*
 * A launch can come twice, late, or from a controller that has forgotten the first. Such a
 * controller may also have forgotten requeues, a cancel, or the job, whose id it gives to another.
 */
static enum judgement judge_launch(const struct local_job *job, const struct run_request *request,
                                   const struct view *view)
{
    const struct run *last = run_last(job);
    if (!last || last->state.name.restart < request->name.restart || launch_joins(last, request))
        return JUDGE_OBEY;
    if (!view)
        return JUDGE_ASK;
    const struct run *script = run_last_script(job);
    enum relation relation = script ? compare(&script->state, view, view->epoch) : OTHER_JOB;
    if (request->kind == REQUEST_SCRIPT && relation != OTHER_JOB &&
        stands_for(job, script, &request->name))
        return JUDGE_SKIP;
    if (request->kind == REQUEST_STEP && relation == RUNNING_HERE && will_report(job, script))
        return JUDGE_REFUSE;
    struct run_state launched = { .name = request->name };
    bool is_current = compare(&launched, view, view->epoch) == RUNNING_HERE &&
                      view->restart == request->name.restart;
    return is_current ? JUDGE_OBEY : JUDGE_REFUSE;
}

/* An abort answers a registration, and names the controller's run, not the node's. */
static enum judgement judge_termination(const struct local_job *job,
                                        const struct run_request *request, const struct view *view)
{
    const struct run *last = run_last(job);
    uint32_t restart = request->name.restart;
    if (request->kind == REQUEST_TERMINATION && restart != NO_RESTART_COUNT &&
        (!last || restart >= last->state.name.restart))
        return JUDGE_OBEY;
    if (!view)
        return JUDGE_ASK;
    bool runs = last ? compare(&last->state, view, view->epoch) == RUNNING_HERE
                     : view->state == VIEW_RUNNING && view->is_here;
    return runs ? JUDGE_REFUSE : JUDGE_OBEY;
}

enum judgement judge(const struct local_job *job, const struct run_request *request,
                     const struct world *world)
{
    const struct run *last = run_last(job);
    const struct view *view = view_of(job, job->id, world);
    const struct view *since =
        view && view->is_read && view->asked_at >= request->arrived_at ? view : NULL;
    if (request->kind == REQUEST_SCRIPT || request->kind == REQUEST_STEP)
        return judge_launch(job, request, since);
    if (request->kind == REQUEST_TERMINATION || request->kind == REQUEST_ABORT)
        return judge_termination(job, request, since);
    if (!last || !last->state.is_over ||
        (view && view->state == VIEW_RUNNING && view->is_here && view->uid == request->name.uid))
        return JUDGE_OBEY;
    return since ? JUDGE_REFUSE : JUDGE_ASK;
}
