/* The controller ends a job here, as it does every job, or one of its steps. */
#include "slurmd/requests/handlers.h"

#include "slurmd/bcast/bcast.h"
#include "slurmd/jobs/announce.h"
#include "slurmd/jobs/suspension.h"
#include "slurmd/requests/judging.h"

#include <signal.h>

struct cause {
    enum stop_reason reason;
    int announcement;
};

static struct cause cause_of(const struct request *request)
{
    const struct msg_kill_job *msg = request->body;
    bool is_pending = SLURM_JOB_BASE(msg->job_state) == SLURM_JOB_PENDING;
    if (request->frame->type == MSG_KILL_TIMELIMIT)
        return (struct cause){ STOP_TIME_LIMIT, PSEUDO_TIME_LIMIT };
    if (request->frame->type == MSG_KILL_PREEMPTED)
        return (struct cause){ is_pending ? STOP_PREEMPT_AND_REQUEUE : STOP_PREEMPT,
                               PSEUDO_PREEMPTED };
    switch (SLURM_JOB_BASE(msg->job_state)) {
    case SLURM_JOB_PENDING:
        return (struct cause){ STOP_REQUEUE, PSEUDO_REQUEUED };
    case SLURM_JOB_NODE_FAIL:
        return (struct cause){ STOP_NODE_FAIL, PSEUDO_NODE_FAIL };
    case SLURM_JOB_TIMEOUT:
        return (struct cause){ STOP_TIME_LIMIT, PSEUDO_TIME_LIMIT };
    case SLURM_JOB_FAILED:
        return (struct cause){ STOP_CANCEL, PSEUDO_FAILURE };
    default:
        return (struct cause){ STOP_CANCEL, SIGTERM };
    }
}

static bool may_run_again(enum stop_reason reason)
{
    return reason == STOP_REQUEUE || reason == STOP_NODE_FAIL || reason == STOP_PREEMPT ||
           reason == STOP_PREEMPT_AND_REQUEUE;
}

/* A suspended job gets no SIGTERM, and so no line about it: its CPUs are another job's. */
static void stop(struct step *step, const struct request *request, bool is_suspended)
{
    struct cause cause = cause_of(request);
    if (!is_suspended || cause.announcement != SIGTERM)
        announce_end(step, cause.announcement,
                     ((const struct msg_kill_job *)request->body)->details);
    step_stop(step, cause.reason, is_suspended ? FORCE_KILL : FORCE_TERM);
}

/* Ends the run and any before it. Returns its job, unless the request is answered or postponed. */
static struct job *end_run(struct request *request, enum request_kind kind,
                           void (*again)(struct request *request), bool *was_suspended)
{
    const struct msg_kill_job *msg = request->body;
    struct job *job = job_get(msg->id.job);
    const struct run *last = run_last(&job->local);
    struct run_name name = { msg->id.job, NO_RESTART_COUNT, msg->id.run, msg->uid };
    if (msg->cred) /* the count of a job that is being requeued is already that of its next run */
        name.restart =
            msg->cred->restart_count -
            (msg->cred->restart_count && SLURM_JOB_BASE(msg->job_state) == SLURM_JOB_PENDING);
    else if (last && !may_run_again(cause_of(request).reason))
        name.restart = last->state.name.restart; /* the job is over, at whichever run */
    struct run_request about = run_request_of(request, kind, name, msg->revoked);
    about.ended = msg->revoked;
    about.may_run_again = kind == REQUEST_ABORT || may_run_again(cause_of(request).reason);
    enum judgement judgement = request_judge(request, &about, again);
    if (judgement == JUDGE_REFUSE) /* the job's next run has overtaken it */
        request_reply_rc(request, RC_OK);
    if (judgement != JUDGE_OBEY)
        return NULL;
    struct run *run = driver_take_termination(&driver, &job->local, &about);
    *was_suspended = suspension_holds(job);
    job_scripts_need_epilog(job, run, msg, request->frame->dialect);
    job_release_runs(job);
    bcast_forget_job(job->id);
    job_poke(job);
    return job;
}

static void terminate_step(struct request *request)
{
    const struct msg_kill_job *msg = request->body;
    const struct job *job = job_find(msg->id.job);
    for (struct step *step = job ? job->steps : NULL; step; step = step->next)
        if (step->id.step == msg->id.step)
            stop(step, request, false);
    request_reply_rc(request, RC_OK);
}

void handle_terminate_job(struct request *request)
{
    const struct msg_kill_job *msg = request->body;
    bool is_plain = request->frame->type == MSG_TERMINATE_JOB;
    if (!is_plain && msg->id.step != NO_VAL32) {
        terminate_step(request);
        return;
    }
    bool was_suspended;
    struct job *job = end_run(request, REQUEST_TERMINATION, handle_terminate_job, &was_suspended);
    if (!job)
        return;
    for (struct step *step = job->steps; step; step = step->next)
        stop(step, request, was_suspended);
    /* This answer stands in for the epilog report, and saves a message. */
    bool is_clear = is_plain && job_scripts_epilog_rc(job) == RC_OK &&
                    driver_take_epilog_report(&driver, &job->local);
    request_reply_rc(request, is_clear ? RC_JOB_ALREADY_COMPLETE : RC_OK);
}

/* The node has listed a run that the controller is past. */
void handle_abort_job(struct request *request)
{
    bool was_suspended;
    struct job *job = end_run(request, REQUEST_ABORT, handle_abort_job, &was_suspended);
    if (!job)
        return;
    for (struct step *step = job->steps; step; step = step->next)
        step_stop(step, STOP_ABORT, FORCE_KILL);
    request_reply_rc(request, RC_OK);
}
