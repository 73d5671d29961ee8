#include "slurmd/delivery/calls.h"

#include "common/loop.h"
#include "common/quota.h"
#include "proto/hostlist.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/accounting.h"
#include "slurmd/controller/node_call.h"
#include "slurmd/delivery/notes.h"
#include "slurmd/delivery/stalls.h"

#include <string.h>

static enum view_state state_of(uint32_t state)
{
    if (SLURM_JOB_IS_ALLOCATED(state))
        return VIEW_RUNNING;
    if (SLURM_JOB_BASE(state) == SLURM_JOB_PENDING)
        return VIEW_PENDING;
    return SLURM_JOB_BASE(state) == SLURM_JOB_NODE_FAIL ? VIEW_NODE_FAIL : VIEW_ENDED;
}

static struct view view_from(const struct msg_job_info_reply *info)
{
    struct err err;
    struct view view = {
        .state = state_of(info->state),
        .restart = info->restart_count,
        .uid = info->uid,
        .run_id = info->run,
        .is_completing = info->state & SLURM_JOB_COMPLETING,
        .is_here = hostlist_index(info->nodes, node.name, &err) >= 0 || err.code != ENOENT,
        .is_script_here = info->batch_host && strcmp(info->batch_host, node.name) == 0,
        .is_batch = info->is_batch,
        .is_suspended = SLURM_JOB_BASE(info->state) == SLURM_JOB_SUSPENDED,
        .may_requeue = info->requeue,
        .leader = info->het_job == NO_VAL32 ? 0 : info->het_job,
        .submitted = info->submitted,
        .started = info->started,
        .script_host = xstrdup_if(info->batch_host),
        .comment = xstrdup_if(info->admin_comment),
    };
    notes_read(&view);
    return view;
}

/* Only a code that is listed here means something. Any other is asked again. */
static enum outcome outcome_of_refusal(enum action_kind kind, int rc)
{
    bool is_gone = rc == RC_INVALID_JOB_ID;
    switch (kind) {
    case ACTION_READ_JOB:
    case ACTION_READ_STEP:
    case ACTION_SEND_EPILOG:
        break;
    case ACTION_SEND_RESULT:
        is_gone |= rc == RC_ALREADY_DONE;
        break;
    case ACTION_SEND_STEP_END:
        is_gone |= rc == RC_ALREADY_DONE || rc == RC_JOB_PENDING || rc == EINVAL;
        break;
    case ACTION_SEND_REQUEUE:
        if (rc == RC_DISABLED || rc == RC_BATCH_ONLY || rc == RC_NOT_HET_LEADER)
            return OUTCOME_FORBIDDEN;
        is_gone |= rc == RC_JOB_PENDING;
        break;
    default: /* nothing rests on these; a job of scrontab's, for one, takes no note */
        is_gone = true;
    }
    return is_gone ? OUTCOME_POINTLESS : OUTCOME_UNEXPECTED;
}

static struct reply reply_from(const struct action *call, const struct answer *answer)
{
    struct reply reply = { outcome_of(answer) };
    if (reply.outcome == OUTCOME_UNEXPECTED)
        reply.outcome = outcome_of_refusal(call->kind, answer->rc);
    if (reply.outcome != OUTCOME_TAKEN || action_is_write(call->kind))
        return reply;
    const struct msg_job_info_reply *job = answer->body;
    const struct msg_step_info_reply *step = answer->body;
    if (answer->type != (call->kind == ACTION_READ_JOB ? MSG_JOB_INFO_REPLY : MSG_STEP_INFO_REPLY))
        reply.outcome = OUTCOME_UNEXPECTED;
    else if (call->kind == ACTION_READ_JOB && job->record_count && job->job == call->job)
        reply.view = view_from(job);
    else if (call->kind == ACTION_READ_STEP && step->record_count)
        reply.step_started = step->started;
    else
        reply.outcome = OUTCOME_POINTLESS;
    return reply;
}

static void finish(struct job *job, struct reply reply)
{
    driver_take_reply(&driver, &job->local, &reply);
    job_poke(job);
}

static void on_answer(void *context, struct answer *answer)
{
    struct job *job = context;
    struct reply reply = reply_from(&job->local.call, answer);
    if (reply.outcome == OUTCOME_UNEXPECTED)
        log_sparingly(LEVEL_ERROR,
                      "the controller refuses the %s of job %u; it is kept and tried again: %s",
                      job->local.message.subject, job->id, rc_text(answer->rc));
    finish(job, reply);
}

static bool may_send(void *job)
{
    stalls_check();
    return driver_may_send(&driver, &((struct job *)job)->local);
}

static void ask(struct job *job, enum msg_type type, void *msg)
{
    controller_call(&(struct controller_question){ type, msg, on_answer, job, may_send });
}

static void on_script_pids(void *job, const struct frame *frame, const struct err *failure)
{
    struct err ignored;
    AUTO_ARENA struct msg_step_pids_reply *script =
        !failure && frame->type == MSG_STEP_PIDS_REPLY
            ? msg_decode(frame->type, frame->dialect, frame->body, &ignored)
            : NULL;
    enum outcome outcome = script && script->pids.count ? OUTCOME_TAKEN : OUTCOME_POINTLESS;
    finish(job, (struct reply){ failure && failure->code != NO_SUCH_NODE ? OUTCOME_UNEXPECTED
                                                                         : outcome });
}

/* A node, stock or not, lists a script's pids while it runs. */
static void ask_after_script(struct job *job, const struct action *call)
{
    const struct local_job *local = &job->local;
    const struct view *view = call->job == job->id ? &local->view : &local->other_view;
    struct msg_step_query query = { slurm_step_of(call->job, STEP_BATCH) };
    node_call(&(struct node_call){ view->script_host, NULL, controller_dialect(), MSG_STEP_PIDS,
                                   &query, .done = on_script_pids, job });
}

static void send_end(struct job *job, const struct action *call, uint64_t run_id)
{
    const struct step_end *end = &call->report->end;
    struct msg_step_complete msg = accounting_message(slurm_step_in(call->run, end), end);
    if (call->kind == ACTION_SEND_STEP_END && call->report->delivery)
        log_info("%s: the controller has it as running, so its end is sent again",
                 step_id_title((struct step_id){ .job = job->id, .step = end->step }).text);
    if (call->kind == ACTION_SEND_STEP_END)
        ask(job, MSG_STEP_COMPLETE, &msg);
    else
        ask(job, MSG_BATCH_COMPLETE,
            &(struct msg_batch_complete){ .job = job->id,
                                          .uid = call->run->state.name.uid,
                                          .status = msg.status,
                                          .node = node.name,
                                          .acct = msg.acct,
                                          .run = run_id });
    arena_free(msg.acct);
}

static void send_note(struct job *job, const struct action *call)
{
    AUTO_FREE char *comment = notes_add(job->local.view.comment, call);
    struct msg_update_job update = MSG_UPDATE_JOB_UNSET;
    update.job = job->id;
    update.admin_comment = comment;
    if (call->orphan == ORPHAN_LET_FAIL)
        update.requeue = 0;
    ask(job, MSG_UPDATE_JOB, &update);
}

/* After a prolog's failure, the controller decides on the hold from 23.02 on. */
static uint32_t requeue_flags(const struct action *call)
{
    if (call->report->kind != REPORT_PROLOG_FAILURE)
        return call->orphan == ORPHAN_HOLD_BY_POLICY ? SLURM_JOB_REQUEUE_HOLD
               : call->orphan == ORPHAN_GIVE_UP      ? SLURM_JOB_SPECIAL_EXIT
                                                     : 0;
    if (controller_dialect() >= V23_02)
        return SLURM_JOB_LAUNCH_FAILED;
    return node.conf->no_hold_on_prolog_fail ? 0 : SLURM_JOB_REQUEUE_HOLD | SLURM_JOB_LAUNCH_FAILED;
}

/* Past the second of the termination, which a stock node cannot tell from the next run's. */
static void send_begin_time(struct job *job, const struct action *call)
{
    struct msg_update_job update = MSG_UPDATE_JOB_UNSET;
    update.job = call->job;
    update.begin_time = call->run->state.ended + 1;
    ask(job, MSG_UPDATE_JOB, &update);
}

/* In the user's name, since the controller lifts a job's limits when root changes it. */
static void send_memory(struct job *job, const struct action *call)
{
    struct msg_update_job update = MSG_UPDATE_JOB_UNSET;
    update.job = job->id;
    update.acting_uid = update.early_acting_uid = call->run->state.name.uid;
    if (call->run->memory_was_refused) {
        log_warning("job %u is held: the controller refuses it more memory", job->id);
        update.priority = 0;
    } else {
        update.memory_mib = call->run->state.owed_memory;
    }
    ask(job, MSG_UPDATE_JOB, &update);
}

static void send_for_user(struct job *job, const struct action *call)
{
    const struct report *report = call->report;
    struct slurm_step id = call->job == job->id ? slurm_step_in(call->run, &report->end)
                                                : slurm_step_of(call->job, report->end.step);
    if (report->leader) /* it is for every component */
        id.het_component = NO_VAL32;
    if (call->kind == ACTION_SEND_CANCEL) {
        ask(job, MSG_CANCEL_STEP, &(struct msg_cancel_step){ id, report->signal, report->flags });
        return;
    }
    AUTO_FREE char *text = xasprintf("%s on node %s", report->text, node.name);
    ask(job, MSG_NOTIFY, &(struct msg_notify){ id, text });
}

void calls_start(struct job *job)
{
    const struct action *call = &job->local.call;
    /* The controller's own, since it may have forgotten a requeue. */
    uint64_t run_id = call->job == job->id ? job->local.view.run_id : 0;
    switch (call->kind) {
    case ACTION_READ_JOB:
        ask(job, MSG_JOB_INFO, &(struct msg_job_info){ call->job });
        break;
    case ACTION_READ_STEP:
        ask(job, MSG_STEP_INFO,
            &(struct msg_step_query){ slurm_step_in(call->run, &call->report->end) });
        break;
    case ACTION_ASK_SCRIPT:
        ask_after_script(job, call);
        break;
    case ACTION_SEND_STEP_END:
    case ACTION_SEND_RESULT:
        send_end(job, call, run_id);
        break;
    case ACTION_SEND_PROLOG:
        ask(job, MSG_PROLOG_COMPLETE,
            &(struct msg_prolog_complete){ job->id, (int32_t)call->report->end.ranks.status,
                                           node.name, run_id });
        break;
    case ACTION_SEND_EPILOG:
        ask(job, MSG_EPILOG_COMPLETE,
            &(struct msg_epilog_complete){ job->id, job_scripts_epilog_rc(job), node.name,
                                           run_id });
        break;
    case ACTION_SEND_NOTE:
        send_note(job, call);
        break;
    case ACTION_SEND_REQUEUE:
        ask(job, MSG_REQUEUE,
            &(struct msg_requeue){ call->job, SLURM_JOB_RUNNING | requeue_flags(call), run_id });
        break;
    case ACTION_SEND_MEMORY:
        send_memory(job, call);
        break;
    case ACTION_SEND_BEGIN_TIME:
        send_begin_time(job, call);
        break;
    default:
        send_for_user(job, call);
    }
}
