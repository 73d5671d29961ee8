/* Processes and their journals, which outlive a daemon; and the epilog that follows them. */
#include "tests/simulator/invariants.h"

struct journal journals[MAX_JOURNALS];
size_t journal_count;

/* A step's usage stands for the step, since that is stored and sent with its end. */
struct journal *journal_of(const struct report *report)
{
    return report->end.ranks.user_us ? &journals[report->end.ranks.user_us - 1] : NULL;
}

static struct host_job *job_of(const struct journal *journal)
{
    return daemon_get_job(journal->node, journal->name.job);
}

static void report(struct journal *journal, enum report_kind kind)
{
    struct report report = {
        .kind = kind,
        .end = { .step = journal->step,
                 .signed_at = journal->signed_at,
                 .ranks = { .status = journal->status, .user_us = 1 + (journal - journals) } },
        .loss = kind == REPORT_BATCH || kind == REPORT_LOST_STEP ? journal->loss : LOSS_NONE,
        .memory = journal->loss == LOSS_OWN_OOM,
        .never_ran = journal->never_ran,
        .is_unwanted = journal->is_unwanted,
        .delivery = journal->delivery,
        .step_seen_in = kind == REPORT_LOST_STEP ? 0 : journal->seen_in,
    };
    journal->node->calls_allowed[journal->name.job] += kind != REPORT_RUNNING;
    driver_report(&journal->node->daemon.driver, &job_of(journal)->local, journal->run, &report);
}

static bool is_alive(const struct journal *journal, const struct node *node, uint32_t job)
{
    return journal->node == node && journal->name.job == job && journal->progress <= STEP_RUNS;
}

bool steps_run(const struct node *node, uint32_t job, uint32_t step)
{
    EACH_JOURNAL(journal)
        if (is_alive(journal, node, job) && journal->step == step && !journal->is_stopped)
            return true;
    return false;
}

static void end_epilog(void *subject)
{
    struct host_job *job = subject;
    if (job->is_added && daemon_is_awake(job->node, end_epilog, job))
        driver_poke(&job->node->daemon.driver, &job->local);
}

static void end_by_itself(void *subject);

static void start(struct journal *journal)
{
    TRACE("%s: %u.%d of run #%u starts", journal->node->name, journal->name.job, (int)journal->step,
          journal->about.run->serial);
    if (journal->step == STEP_BATCH)
        check_script_start(journal);
    journal->progress = STEP_RUNS;
    if (!one_in(5)) /* else it runs until it is stopped */
        after(between(0.001, one_in(2) ? 3 : one_in(4) ? 150 : 40), end_by_itself, journal);
}

/* What waited for stopped steps to end can go on. Returns whether it must still wait. */
static bool go_on(struct host_job *job)
{
    EACH_JOURNAL(journal)
        if (is_alive(journal, job->node, job->local.id) && journal->is_stopped)
            return true;
    if (job->needs_epilog) {
        job->needs_epilog = false;
        job->epilog_until = now + (one_in(4) ? between(2, 30) : between(0.01, 2));
        after(job->epilog_until - now, end_epilog, job);
    }
    EACH_JOURNAL(journal)
        if (is_alive(journal, job->node, job->local.id) && journal->progress == STEP_WAITS)
            start(journal);
    return false;
}

static void report_end(void *subject)
{
    struct journal *journal = subject;
    if (!daemon_is_awake(journal->node, report_end, journal) || journal->is_reported ||
        journal->progress != STEP_HAS_ENDED)
        return;
    journal->is_reported = true;
    if (journal->step == STEP_BATCH)
        report(journal, REPORT_BATCH);
    else
        report(journal, journal->loss && !journal->never_ran ? REPORT_LOST_STEP : REPORT_STEP_END);
    go_on(job_of(journal));
}

static void end(struct journal *journal, enum loss loss)
{
    journal->never_ran = journal->progress == STEP_WAITS;
    journal->progress = STEP_HAS_ENDED;
    journal->ended_at = now;
    journal->status = 1 + below(255);
    journal->loss = loss;
    if (journal->is_stopped)
        journal->loss = journal->is_requeued && journal->step == STEP_BATCH ? LOSS_REQUEUED : 0;
    TRACE("%s: %u.%d of run #%u ends%s, loss %d", journal->node->name, journal->name.job,
          (int)journal->step, journal->about.run->serial, journal->is_stopped ? " as told" : "",
          journal->loss);
    faults_tempt();
    after(between(0, 0.002), report_end, journal);
}

static void end_by_itself(void *subject)
{
    struct journal *journal = subject;
    if (journal->progress != STEP_RUNS || journal->is_stopped)
        return;
    if (journal->node->is_suspended[journal->name.job]) {
        if (now < faults_over_at())
            after(between(1, 20), end_by_itself, journal);
        return;
    }
    /* As when one task is killed for memory, and the step's other nodes are to stop. */
    if (journal->step != STEP_BATCH && one_in(8) && journal->node->daemon.is_up &&
        !journal->node->daemon.has_stalled)
        report(journal, REPORT_CANCEL);
    end(journal, LOSS_NONE);
}

static void end_as_told(void *subject)
{
    struct journal *journal = subject;
    if (journal->progress <= STEP_RUNS)
        end(journal, LOSS_NONE);
}

static void retire(struct journal *journal)
{
    journal->progress = STEP_IS_RETIRED;
    journal->run->users--;
}

void steps_accept(struct host_job *job, struct run *run, const struct call *call, bool may_start)
{
    if (journal_count == MAX_JOURNALS)
        violate(5, "the reruns never end");
    struct journal *journal = &journals[journal_count++];
    *journal = (struct journal){
        .node = job->node,
        .name = call->name,
        .step = call->kind == CALL_SCRIPT ? STEP_BATCH : call->step,
        .signed_at = call->time,
        .run = run,
        .accepted_at = now,
        .seen_in = driver_epoch_of_launch(&job->node->daemon.driver, &call->request),
        .about = { call->about.run, call->about.step, journal },
    };
    report(journal, REPORT_RUNNING);
    if (may_start)
        go_on(job);
    else
        end(journal, LOSS_NOT_LAUNCHED);
}

/* Only a termination gives them KillWait. The first reason for a stop is the one that counts. */
bool steps_stop(struct host_job *job, const struct run *run, const struct call *call)
{
    bool is_gentle = call->kind == CALL_TERMINATE;
    EACH_JOURNAL(journal) {
        if (!is_alive(journal, job->node, job->local.id) || (journal->is_stopped && is_gentle) ||
            (journal->run != run && !run_is_past(&job->local, journal->run)))
            continue;
        if (!journal->is_stopped) {
            check_stop(journal, call);
            journal->is_stopped = true;
            journal->is_unwanted = !is_gentle;
            journal->is_requeued = call->may_run_again;
        }
        after(is_gentle && one_in(5) ? between(1, 30) : between(0.001, 0.2), end_as_told, journal);
    }
    return go_on(job);
}

void steps_lose_one(struct node *node)
{
    size_t first = below((uint32_t)journal_count);
    for (size_t i = 0; i < journal_count; i++) {
        struct journal *journal = &journals[(first + i) % journal_count];
        if (journal->node == node && journal->progress == STEP_RUNS) {
            end(journal, one_in(2) ? LOSS_NO_STATUS : one_in(2) ? LOSS_NODE_OOM : LOSS_OWN_OOM);
            return;
        }
    }
}

void steps_survive_crash(struct node *node, bool is_reboot)
{
    EACH_JOURNAL(journal) {
        if (journal->node != node)
            continue;
        journal->run = NULL;
        journal->seen_in = 0;
        journal->is_reported = false;
        if (journal->progress == STEP_WAITS)
            end(journal, LOSS_NOT_STARTED);
        else if (journal->progress == STEP_RUNS && is_reboot)
            end(journal, LOSS_REBOOT);
    }
}

void steps_recover(struct node *node)
{
    EACH_JOURNAL(journal) {
        if (journal->node != node || journal->progress == STEP_IS_RETIRED)
            continue;
        journal->run = run_recover(&job_of(journal)->local, &journal->name,
                                   journal->step == STEP_BATCH && !journal->is_unwanted);
        journal->run->users++;
        report(journal, REPORT_RUNNING);
        report_end(journal);
    }
}

void steps_take_action(const struct action *action)
{
    const struct report *report = action->report;
    struct journal *journal = journal_of(report);
    bool is_dropped = action->kind == ACTION_DROP;
    if (report->kind > REPORT_LOST_STEP || action->kind > ACTION_HOLD)
        return;
    if (report->kind == REPORT_LOST_STEP) {
        journal->loss = LOSS_NONE;
        journal->is_reported = false;
        after(0, report_end, journal);
        return;
    }
    if (is_dropped)
        note_drop(journal);
    journal->delivery = journal->delivery ?: action->how;
    if (journal->progress != STEP_IS_RETIRED && (is_dropped || report->kind == REPORT_STEP_END))
        retire(journal);
}
