/* The races that the protocol leaves. Each has its reason in docs/maintainer/simulator.md. */
#include "tests/simulator/invariants.h"

const char *const race_names[RACE_COUNT] = {
    [RACE_IN_FLIGHT] = "in flight",
    [RACE_UNHEARD_END] = "unheard end",
    [RACE_UNHEARD_RESTART] = "unheard restart",
    [RACE_UNHEARD_SUSPENSION] = "unheard suspension",
    [RACE_FORGOTTEN_TWICE] = "forgotten twice",
    [RACE_LOOKALIKE] = "lookalike",
    [RACE_UNWRITTEN] = "unwritten",
};

/* A forgotten run is left with the one that it stands for. */
void note_leaving(const struct job_record *job)
{
    for (struct true_run *run = controller.last_run; run; run = run->earlier)
        if (run->submission == job->submission && run->name.restart >= job->run->name.restart)
            run->left_at = now;
}

void note_rollback(void)
{
    EACH_JOURNAL(journal)
        journal->is_forgotten_twice |=
            controller.is_save_due && journal->dropped_at > controller.unsaved_since &&
            journal->accepted_at < controller.crashed_at &&
            journal->ended_at + CONTROLLER_TIME_TO_SAVE < journal->dropped_at;
    EACH_JOB(job) {
        struct job_record *saved = &controller.saved.jobs[job->id];
        if (job->state == VIEW_RUNNING && job->run != saved->run)
            note_leaving(job);
        for (const struct step_record *step = job->steps; step < job->steps + MAX_STEPS; step++) {
            const struct step_record *kept =
                step->truth ? job_find_step(saved, step->truth->number) : NULL;
            if (step->truth && (!kept || kept->truth != step->truth))
                step->truth->left_at = now;
        }
    }
}

static void raise_to(double *known_at, double at)
{
    *known_at = MAX(*known_at, at);
}

void note_request(struct node *node, const struct call *call)
{
    if (call->kind != CALL_STEP)
        node->signs.called_at = now;
    if ((call->kind == CALL_SUSPEND || call->kind == CALL_RESUME) &&
        node->daemon.jobs[call->name.job].is_added)
        node->signs.suspension[call->name.job] = call;
    if (call->kind == CALL_FOR_REGISTRATION)
        node->signs.all = now;
    if (call->kind == CALL_TERMINATE || call->kind == CALL_ABORT || call->kind == CALL_SCRIPT)
        raise_to(&node->signs.job[call->name.job], call->sent_at);
}

void note_launch(struct node *node, const struct call *call, bool joins, bool replaces)
{
    const struct true_run *last = node->last_runs[call->name.job];
    if (joins && last && last->submission != call->about.run->submission && !site.has_run_ids &&
        last->name.uid == call->name.uid)
        concede(RACE_LOOKALIKE); /* a step's credential has only the job's id, user and count */
    if (replaces)
        node->replacing_entry[call->name.job] = node->entry_count;
    node->last_runs[call->name.job] = call->about.run;
    if (call->kind == CALL_SCRIPT)
        call->about.run->script_node = node;
    if (call->kind == CALL_STEP && steps_run(node, call->name.job, call->step))
        raise_to(&node->signs.steps[call->name.job], call->sent_at);
}

void note_reply(struct node *node, const struct call *call)
{
    enum outcome outcome = call->reply.outcome;
    if (outcome == OUTCOME_UNANSWERED)
        node->signs.all = now;
    node->is_unquiet |= outcome == OUTCOME_POINTLESS && !node->terminated_at[call->name.job];
    if (call->action.kind == ACTION_READ_JOB && outcome == OUTCOME_TAKEN)
        raise_to(&node->signs.job[call->name.job], call->served_at);
}

void note_sending(struct call *call, uint32_t job)
{
    const struct signs *signs = &call->node->signs;
    double all = signs->all;
    if (now > signs->called_at + site.slurmd_timeout)
        raise_to(&all, signs->called_at + 0.9 * site.slurmd_timeout);
    call->left_node_at = now;
    call->run_known_at = MAX(all, signs->job[job]);
    call->step_known_at = MAX(all, signs->steps[job]);
}

void note_lost_entry(struct node *node, const struct run_entry *entry)
{
    uint32_t id = entry->state.name.job;
    node->has_stale_run[id] |= entry->state.forgotten;
    node->has_lost_tally[id] |= entry->state.after.all > entry->state.before.all;
    node->has_stale_run[id] |= node->entry_count + 1 == node->replacing_entry[id];
    if (entry->has_end && !entry->is_gone)
        journal_of(&(struct report){ .end = entry->end })->is_entry_lost = true;
}

void note_drop(struct journal *journal)
{
    journal->dropped_at = now;
    journal->was_dropped_unwarned = journal->node->signs.all < controller.crashed_at;
}

static _Noreturn void concede_by_cause(const struct call *call, double since, enum race otherwise)
{
    if (since > call->left_node_at)
        concede(RACE_IN_FLIGHT);
    concede(since == controller.crashed_at ? RACE_UNHEARD_RESTART : otherwise);
}

/* No write has a condition, so the controller can move on between a read and the write after it. */
void concede_if_in_flight(const struct call *call, double since)
{
    if (since > call->run_known_at && since > call->left_node_at - 2 * MESSAGE_TIMEOUT)
        concede_by_cause(call, since, RACE_IN_FLIGHT);
}

/* Nothing had told the node, and it had no cause to ask. */
void concede_if_unheard(const struct call *call, double since, double known_at)
{
    if (since > known_at)
        concede_by_cause(call, since, RACE_UNHEARD_END);
}

static bool times_differ(const struct node *node, const struct true_run *old,
                         const struct job_record *job)
{
    return old->script_node == node && !job->restart && old->name.started < job->submitted &&
           job->submitted <= job->started;
}

/* Another job has the id of a forgotten one, and nothing that the node can read differs. */
void concede_if_lookalike(const struct node *node, const struct true_run *old,
                          const struct job_record *job)
{
    bool ids_tell = site.has_run_ids && !old->name.restart && !job->restart;
    if (old->submission != job->submission && old->name.uid == job->uid && !ids_tell &&
        !times_differ(node, old, job))
        concede(RACE_LOOKALIKE);
}

/* The converse: a clock that was set back has dated the launch before the submission. */
void concede_if_misdated(const struct journal *journal)
{
    const struct job_record *job = &controller.state.jobs[journal->name.job];
    const struct journal *script =
        journal->step == STEP_BATCH ? journal : last_script(journal->node, job->submission);
    if (script && script->about.run->submission == job->submission &&
        times_differ(journal->node, script->about.run, job))
        concede(RACE_LOOKALIKE);
}

/* The last word was lost or overtaken, and the node has had no cause to ask since. */
void concede_if_suspension_unheard(const struct node *node, const struct job_record *job)
{
    const struct signs *signs = &node->signs;
    const struct call *told = signs->suspension[job->id];
    double asks_at = node->is_suspended[job->id] ? signs->all : signs->deafness;
    if ((!told || told->sent_at != job->suspension_at) &&
        MAX(job->suspension_at, told ? told->served_at : 0) > asks_at)
        concede(RACE_UNHEARD_SUSPENSION);
}

/* The spool has lost what the node made of a rollback, so it has a run as it was before. */
void concede_if_stale(const struct node *node, uint32_t job)
{
    if (node->has_stale_run[job])
        concede(RACE_UNWRITTEN);
}

/* The races by which a node can have let go of a report that the controller still lacks. */
void concede_if_let_go(const struct journal *journal)
{
    if (journal->was_dropped_unwarned)
        concede(RACE_UNHEARD_RESTART);
    if (journal->is_entry_lost)
        concede(RACE_UNWRITTEN);
    concede_if_stale(journal->node, journal->name.job);
    if (journal->is_forgotten_twice)
        concede(RACE_FORGOTTEN_TWICE);
    concede_if_misdated(journal);
}
