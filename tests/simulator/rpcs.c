/* proc_req.c: what each of a node's calls does, whether or not the node should have made it. */
#include "proto/types.h"
#include "tests/simulator/invariants.h"

static struct view describe(const struct job_record *job, const struct node *node)
{
    if (job->state == VIEW_NO_JOB)
        return (struct view){ 0 };
    return (struct view){
        .state = job->state,
        .restart = job->restart,
        .uid = job->uid,
        .run_id = job->run_id,
        .is_completing = job->completing,
        .is_here = (job->completing ?: job->nodes) & BIT(node->index),
        .is_script_here = job->script_node == node,
        .is_batch = job->is_batch,
        .is_suspended = job->is_suspended,
        .may_requeue = job->may_requeue,
        .submitted = job->submitted,
        .started = job->started,
        .noted_run = job->noted_run,
        .tally = job->tally,
    };
}

static enum outcome serve_step(struct job_record *job, struct call *call)
{
    struct step_record *step = job_find_step(job, call->step);
    if (!step)
        return OUTCOME_POINTLESS;
    call->reply.step_started = step->truth->started;
    if (call->action.kind != ACTION_READ_STEP)
        check_step_write(step, call);
    if (call->action.kind == ACTION_SEND_STEP_END && (step->waits_for & BIT(call->node->index)))
        job_end_step(step, call->node->index);
    return OUTCOME_TAKEN;
}

/* _slurm_rpc_complete_batch_script() acknowledges a result from the wrong node, and ignores it. */
static enum outcome take_result(struct job_record *job, struct call *call)
{
    if (job->script_node && job->script_node != call->node)
        return OUTCOME_TAKEN;
    if (job->state > VIEW_RUNNING)
        return OUTCOME_POINTLESS;
    if (job->state == VIEW_RUNNING) {
        check_result(job, call);
        job_end(job, VIEW_ENDED);
    }
    return OUTCOME_TAKEN;
}

static enum outcome take_note(struct job_record *job, struct call *call)
{
    if (job->state > VIEW_RUNNING)
        return OUTCOME_POINTLESS;
    check_run_write(job, call);
    job->may_requeue &= call->action.orphan != ORPHAN_LET_FAIL;
    job->noted_run = site.rewrites_comments ? 0 : call->name.restart + 1;
    job->tally = site.rewrites_comments ? (struct tally){ 0 } : call->action.tally;
    controller_changed();
    return OUTCOME_TAKEN;
}

/* _job_requeue_op(), with the flag that spares a job which does not run. */
static enum outcome take_requeue(struct job_record *job, struct call *call)
{
    if (job->state != VIEW_RUNNING)
        return OUTCOME_TAKEN;
    if (!job->may_requeue)
        return OUTCOME_FORBIDDEN;
    check_requeue(job, call);
    job->is_held = call->action.how == DELIVERY_HELD;
    job_requeue(job, false);
    return OUTCOME_TAKEN;
}

static enum outcome serve_action(struct call *call)
{
    struct job_record *job = &controller.state.jobs[call->action.job];
    enum action_kind kind = call->action.kind;
    if (kind == ACTION_READ_JOB) {
        call->reply.view = describe(job, call->node);
        return OUTCOME_TAKEN;
    }
    if (job->state == VIEW_NO_JOB || (call->name.id && call->name.id != job->run_id))
        return OUTCOME_POINTLESS;
    if (kind == ACTION_READ_STEP || kind == ACTION_SEND_STEP_END ||
        (kind == ACTION_SEND_CANCEL && call->step != NO_VAL32))
        return serve_step(job, call);
    switch (kind) {
    case ACTION_SEND_RESULT:
        return take_result(job, call);
    case ACTION_SEND_NOTE:
        return take_note(job, call);
    case ACTION_SEND_REQUEUE:
        return take_requeue(job, call);
    case ACTION_SEND_EPILOG:
        check_epilog(job, call);
        job_clear_node(job, call->node->index);
        return OUTCOME_TAKEN;
    case ACTION_SEND_MEMORY:
        if (job->state != VIEW_PENDING)
            return OUTCOME_POINTLESS;
        check_update(job, call);
        job->lacks_memory = false;
        controller_changed();
        return OUTCOME_TAKEN;
    case ACTION_SEND_BEGIN_TIME:
        if (job->state != VIEW_PENDING)
            return OUTCOME_POINTLESS;
        check_update(job, call);
        controller_hurry(job->id);
        return OUTCOME_TAKEN;
    default:
        break;
    }
    if (job->state != VIEW_RUNNING)
        return kind == ACTION_SEND_PROLOG ? OUTCOME_TAKEN : OUTCOME_POINTLESS;
    if (kind != ACTION_SEND_PROLOG || (job->prologs & BIT(call->node->index)))
        check_run_write(job, call);
    if (kind == ACTION_SEND_PROLOG)
        job_take_prolog(job, call->node->index);
    else if (kind == ACTION_SEND_CANCEL)
        job_end(job, VIEW_ENDED);
    return OUTCOME_TAKEN;
}

/* A connection does not outlive the controller that it was made to. */
void controller_serve(struct call *call)
{
    if (!controller.is_up || call->controller_life != controller.life) {
        call_fail(call);
        return;
    }
    call->served_at = now;
    if (call->kind == CALL_REGISTRATION) {
        controller_take_registration(call);
        call_reply(call, OUTCOME_TAKEN);
    } else {
        call_reply(call, fault_strikes(FAULT_ODD_CODE) ? OUTCOME_UNEXPECTED : serve_action(call));
    }
}
