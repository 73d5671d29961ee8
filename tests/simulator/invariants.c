/* Invariants 1 to 4 and 6, judged by what each message is truly about. */
#include "tests/simulator/invariants.h"

/* A run that the controller has forgotten takes the place of the one that it has in mind. */
bool stands_for(const struct true_run *run, const struct job_record *job)
{
    return run->submission == job->submission && run->name.restart >= job->restart;
}

const struct journal *last_script(const struct node *node, unsigned submission)
{
    const struct journal *last = NULL;
    EACH_JOURNAL(journal)
        if (journal->node == node && journal->step == STEP_BATCH &&
            journal->about.run->submission == submission)
            last = journal;
    return last;
}

static bool has_result(const struct journal *script)
{
    return script && script->progress >= STEP_HAS_ENDED && !script->loss && !script->is_stopped;
}

void check_run_write(const struct job_record *job, const struct call *call)
{
    const struct true_run *run = call->about.run;
    enum action_kind kind = call->action.kind;
    bool is_here = call->step == STEP_BATCH ? job->script_node == call->node
                                            : job->nodes & BIT(call->node->index);
    if (stands_for(run, job) && job->state == VIEW_RUNNING && is_here)
        return;
    concede_if_lookalike(call->node, run, job);
    concede_if_in_flight(call, job->cleared_at[call->node->index]);
    if (kind == ACTION_SEND_NOTE || kind == ACTION_SEND_REQUEUE)
        concede_if_in_flight(call, run->left_at);
    else
        concede_if_unheard(call, run->left_at, call->run_known_at);
    violate(1, run->submission == job->submission ? "a write changes another run"
                                                  : "a write changes another job");
}

void check_step_write(const struct step_record *step, const struct call *call)
{
    const struct true_step *meant = call->about.step;
    if (step->truth == meant)
        return;
    if (step->truth->started <= meant->started && meant->started <= step->truth->started + 60)
        concede(RACE_LOOKALIKE);
    concede_if_in_flight(call, controller.state.jobs[call->name.job].cleared_at[call->node->index]);
    concede_if_unheard(call, meant->run->left_at, call->run_known_at);
    concede_if_unheard(call, meant->left_at, call->step_known_at);
    violate(1, "a write changes another step");
}

void check_result(const struct job_record *job, const struct call *call)
{
    const struct journal *script = call->about.journal;
    check_run_write(job, call);
    if (script->loss == LOSS_REQUEUED) {
        concede_if_unheard(call, controller.crashed_at, call->run_known_at);
        violate(3, "a job ends with the status of a stop for a requeue");
    }
    if (script != last_script(call->node, job->submission)) {
        concede_if_unheard(call, script->about.run->left_at, call->run_known_at);
        violate(1, "a result ends a job whose script has started again");
    }
}

void check_requeue(struct job_record *job, const struct call *call)
{
    const struct journal *orphan = call->about.journal;
    const struct journal *script = last_script(job->script_node, job->submission);
    check_run_write(job, call);
    if (!orphan)
        return;
    if (has_result(script) && stands_for(script->about.run, job)) {
        if (orphan != script && script->ended_at > call->left_node_at - 2 * MESSAGE_TIMEOUT)
            concede(RACE_IN_FLIGHT);
        violate(2, "a job is requeued that has a result");
    }
    if (job->requeuing_journals & BIT(orphan - journals)) {
        concede_if_in_flight(call, job->ended_at);
        concede_if_stale(call->node, job->id);
        violate(6, "an orphaning causes two requeues");
    }
    job->requeuing_journals |= BIT(orphan - journals);
    job->is_to_run_soon = call->action.orphan == ORPHAN_RUN_SOON;
    job->lacks_memory = orphan->loss == LOSS_OWN_OOM;
    if (!job->is_to_run_soon || orphan->never_ran || job->lacks_memory)
        return;
    unsigned reruns = ++job->reruns_asked_by[call->node->index];
    if (!site.rewrites_comments)
        reruns += job->reruns_asked_by[!call->node->index];
    if (reruns <= site.orphan_retries)
        return;
    if (site.rewrites_comments && call->node->has_lost_tally[job->id])
        concede(RACE_UNWRITTEN);
    violate(6, "a job is rerun more often than OrphanRetries allows");
}

void check_update(const struct job_record *job, const struct call *call)
{
    const struct true_run *run = call->about.run;
    if (job->restart == call->count + 1 && (!run || run->submission == job->submission))
        return;
    concede_if_lookalike(call->node, run, job);
    concede_if_in_flight(call, MAX(job->ended_at, controller.crashed_at));
    violate(1, "another run's begin time or memory is changed");
}

/* job_epilog_complete() takes the node from a job that runs, and then cancels the steps left. */
void check_epilog(const struct job_record *job, const struct call *call)
{
    unsigned node = (unsigned)BIT(call->node->index);
    if (job->state == VIEW_RUNNING && (job->nodes & node)) {
        double since = MAX(job->cleared_at[call->node->index], controller.crashed_at);
        concede_if_in_flight(call, since);
        violate(1, "an epilog report takes the node from a run");
    }
    if (!(job->completing & node))
        return;
    for (const struct step_record *step = job->steps; step < job->steps + MAX_STEPS; step++)
        EACH_JOURNAL(journal) {
            if (!step->truth || !(step->waits_for & node) || journal->node != call->node ||
                journal->about.step != step->truth)
                continue;
            if (journal->accepted_at > call->left_node_at)
                concede(RACE_IN_FLIGHT);
            concede_if_let_go(journal);
            if (journal->delivery && controller.crashed_at > call->step_known_at)
                concede(RACE_UNHEARD_RESTART);
            violate(4, "an epilog report precedes a step's end");
        }
}

void check_refusal(const struct job_record *job, const struct call *call)
{
    if (call->about.run != job->run)
        concede(RACE_IN_FLIGHT);
    violate(1, "the launch of the current run is refused");
}

void check_missed_job(const struct job_record *job, const struct call *call)
{
    const struct journal *script = last_script(call->node, job->submission);
    if (!script || !stands_for(script->about.run, job) || script->is_stopped || script->loss ||
        script->accepted_at > call->left_node_at)
        return;
    concede_if_let_go(script);
    if (controller.crashed_at > call->run_known_at)
        concede(RACE_UNHEARD_RESTART);
    violate(2, has_result(script) ? "a registration leaves out a job whose result is not in"
                                  : "a registration leaves out a job that runs");
}

/* The other faults can keep a node away for longer than the controller waits, or undo its write. */
#define RETRY_OUTLASTS (BIT(FAULT_ORPHAN) | BIT(FAULT_ODD_CODE))

void check_start(struct job_record *job)
{
    if (job->is_to_run_soon && faults_so_far() == BIT(FAULT_ORPHAN))
        violate(5, "an orphan waits out the controller's delay");
    if (job->lacks_memory && !(faults_so_far() & ~RETRY_OUTLASTS))
        violate(6, "a job runs again without the memory that it was requeued for");
    job->is_to_run_soon = job->lacks_memory = false;
}

void check_status(const struct call *call)
{
    const struct journal *journal = call->about.journal;
    enum action_kind kind = call->action.kind;
    if (kind != ACTION_SEND_RESULT && kind != ACTION_SEND_STEP_END)
        return;
    if (!journal || journal->progress < STEP_HAS_ENDED || journal->status != call->status ||
        journal->step != call->step || (kind == ACTION_SEND_RESULT) != (call->step == STEP_BATCH) ||
        (kind == ACTION_SEND_RESULT && journal->loss > LOSS_OWN_OOM))
        violate(3, "a status is sent that is not in the journal");
}

void check_registration(const struct call *call)
{
    struct node *node = call->node;
    if (node->has_registered)
        return;
    node->has_registered = true;
    EACH_JOB(job) {
        const struct journal *script = last_script(node, job->submission);
        if (!controller.is_up || job->state != VIEW_RUNNING || !has_result(script) ||
            script->about.run != job->run || script->ended_at >= node->booted_at ||
            controller.crashed_at >= node->booted_at)
            continue;
        concede_if_stale(node, job->id);
        violate(4, "the first registration after a boot precedes a result");
    }
}

/* A controller that forgets a termination has still sent it. */
void check_stop(const struct journal *journal, const struct call *call)
{
    const struct job_record *job = &controller.state.jobs[journal->name.job];
    if (job->state != VIEW_RUNNING || job->run != journal->about.run ||
        (call->kind == CALL_TERMINATE && call->about.run == job->run) ||
        call->sent_at < controller.crashed_at)
        return;
    concede_if_stale(journal->node, job->id);
    concede_if_misdated(journal);
    violate(1, "a request stops a run that it is not about");
}

void check_refused_termination(const struct call *call)
{
    const struct job_record *job = &controller.state.jobs[call->name.job];
    if (job->run != call->about.run || !job->completing || job->ended_at > call->sent_at ||
        controller.crashed_at > call->sent_at)
        return;
    EACH_JOURNAL(journal)
        if (journal->node == call->node && journal->about.run == job->run &&
            journal->progress == STEP_RUNS && !journal->is_stopped)
            violate(5, "a run ignores its termination");
}

void check_skip(const struct node *node, const struct call *call)
{
    const struct job_record *job = &controller.state.jobs[call->name.job];
    const struct true_run *run = call->about.run;
    if (last_script(node, run->submission) || job->run != run ||
        call->sent_at < controller.crashed_at || job->state != VIEW_RUNNING)
        return;
    EACH_JOURNAL(journal)
        if (journal->node == node && journal->name.job == job->id && journal->step == STEP_BATCH &&
            journal->name.fingerprint == job->script)
            concede_if_lookalike(node, journal->about.run, job);
    violate(1, "a job is skipped for another's result");
}

/* Unless the controller has requeued the job since. */
void check_script_start(const struct journal *journal)
{
    const struct journal *last = NULL;
    EACH_JOURNAL(old)
        if (old < journal && old->node == journal->node && old->step == STEP_BATCH &&
            old->about.run->submission == journal->about.run->submission)
            last = old;
    if (last && last->progress == STEP_RUNS)
        violate(2, "two scripts of a job run at once");
    if (!has_result(last) || last->name.restart < journal->name.restart ||
        controller.state.jobs[journal->name.job].requeued_at > last->accepted_at)
        return;
    concede_if_let_go(last);
    violate(2, "a script starts again after its result");
}
