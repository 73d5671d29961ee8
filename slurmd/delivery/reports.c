#include "slurmd/delivery/reports.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/accounting.h"
#include "slurmd/steps/completion.h"
#include "slurmd/steps/status.h"
#include "stepd/shared/shutdown.h"
#include "stepd/shared/verdict.h"

/* The job's other nodes get its termination at about the same time. */
static const double TERMINATION_SPREAD = 0.25;

static bool script_never_ran(const struct facts *facts)
{
    const struct task_ended *end = &facts->tasks[0].end;
    if (facts->result.fault > FAULT_USER)
        return true;
    if (end->source && end->source != SOURCE_LOST)
        return !end->reached_exec;
    return !facts->tasks_started && !facts->incidents[INCIDENT_JOURNAL_LOST] &&
           !facts->incidents[INCIDENT_REBOOT];
}

static enum loss loss_of_oom(const struct facts *facts)
{
    const struct result *result = &facts->result;
    if (result_earns_retry(&facts->accepted, result))
        return LOSS_OWN_OOM;
    bool requeues = node.conf->node_oom_policy == NODE_OOM_REQUEUE;
    return result->oom_cause == OOM_CAUSE_NODE && requeues ? LOSS_NODE_OOM : LOSS_NONE;
}

static bool was_ended_by_shutdown(const struct facts *facts)
{
    return shutdown_killed(facts) ||
           (facts->incidents[INCIDENT_REBOOT] && shutdown_may_have_ended(facts));
}

static enum loss loss_of_script(const struct facts *facts)
{
    const struct result *result = &facts->result;
    enum stop_reason stop = facts->stop_interrupted ? facts->stop.reason : 0;
    if (stop == STOP_REQUEUE || stop == STOP_NODE_FAIL || stop == STOP_PREEMPT_AND_REQUEUE)
        return LOSS_REQUEUED;
    if (result->verdict == VERDICT_OOM)
        return loss_of_oom(facts);
    if (was_ended_by_shutdown(facts))
        return LOSS_SHUTDOWN;
    if (result->fault ? result->fault == FAULT_USER : result->status != NO_STATUS)
        return LOSS_NONE;
    if (result->verdict == VERDICT_LAUNCH_FAILED)
        return LOSS_NOT_LAUNCHED;
    if (facts->incidents[INCIDENT_REBOOT])
        return LOSS_REBOOT;
    return script_never_ran(facts) ? LOSS_NOT_STARTED : LOSS_NO_STATUS;
}

/* A task that never passed its gate had no status to lose. */
static enum loss loss_of_step(const struct facts *facts)
{
    if (facts->accepted.id.step == STEP_EXTERN)
        return LOSS_NONE;
    if (facts->result.verdict == VERDICT_OOM)
        return loss_of_oom(facts);
    if (was_ended_by_shutdown(facts))
        return LOSS_SHUTDOWN;
    if (facts->result.verdict != VERDICT_ORPHANED ||
        facts->tasks_started < facts->accepted.task_count)
        return LOSS_NONE;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        if (!facts->tasks[i].end.source || facts->tasks[i].end.source == SOURCE_LOST)
            return facts->incidents[INCIDENT_REBOOT] ? LOSS_REBOOT : LOSS_NO_STATUS;
    return LOSS_NONE;
}

/* As the controller takes it. */
static uint64_t memory_for_retry(const struct facts *facts, enum loss loss)
{
    const struct oom_retry *retry = &facts->accepted.retry;
    if (loss != LOSS_OWN_OOM)
        return 0;
    return retry->cpus ? retry->next_mib / retry->cpus | MEMORY_PER_CPU : retry->next_mib;
}

/* The journal stays until the report is dropped, so a new daemon makes it again. */
static void report_script(struct step *step)
{
    const struct facts *facts = &step->facts;
    struct acct_figures figures = accounting_of_result(facts);
    struct report report = step_report_of(step, REPORT_BATCH);
    report.end.has_figures = true;
    report.end.ranks.status = status_of_step(facts);
    accounting_store(&figures, &report.end.ranks);
    report.loss = loss_of_script(facts);
    report.memory = memory_for_retry(facts, report.loss);
    report.never_ran = script_never_ran(facts);
    report.delivery = facts->delivery;
    report.taken_at = facts->delivery ? monotonic_seconds() : 0;
    step_report(step, &report);
    step->stage = RESULT_REPORTED;
}

static bool has_undelivered(const struct step *step, enum report_kind kind)
{
    for (const struct report *report = step->run->reports; report; report = report->next)
        if (report->kind == kind && report->end.step == step->id.step && !report->delivery)
            return true;
    return false;
}

/* A script that heard of the step before its own termination could end with a result. */
static void time_hold_on_srun(struct step *step)
{
    double now = monotonic_seconds();
    if (step_run_is_over(step))
        step->srun_held_until = MIN(step->srun_held_until, now + TERMINATION_SPREAD);
    if (step->srun_held_until > now)
        timer_set(&step->poke, step->srun_held_until - now);
    else
        step->srun_held_until = 0;
}

static void advance_srun_step(struct step *step)
{
    if (step->facts.delivered_us) { /* perhaps to another node, or by an earlier daemon */
        driver_forget_step(&driver, &step->job->local, step->run, step->id.step);
        step->stage = RESULT_REPORTED;
        return;
    }
    if (step->stage == RESULT_UNREPORTED) {
        struct report report = step_report_of(step, REPORT_LOST_STEP);
        report.loss = loss_of_step(&step->facts);
        report.memory = memory_for_retry(&step->facts, report.loss);
        report.step_seen_in = 0; /* another of its nodes may have ended it */
        step->is_lost = report.loss;
        if (step->is_lost)
            step_report(step, &report);
        step->stage = RESULT_COMPLETING;
    }
    time_hold_on_srun(step);
    if (!reports_hold_srun(step))
        completion_advance(step);
}

void reports_advance(struct step *step)
{
    bool is_script = step->id.step == STEP_BATCH;
    if (step->facts.result_us && step->stage != RESULT_REPORTED)
        (is_script ? report_script : advance_srun_step)(step);
    else if (step->delivery && (is_script || !has_undelivered(step, REPORT_STEP_END)))
        step_record(step,
                    &(struct record){ .type = RECORD_DELIVERED, .delivered = { step->delivery } });
}

void reports_note_delivery(struct job *job, const struct action *action)
{
    const struct report *report = action->report;
    struct step *step = job_find_step(job, action->run->state.name.restart, report->end.step);
    if (!step || step->run != action->run || report->kind > REPORT_LOST_STEP)
        return;
    step_poke(step);
    bool is_handed_back = action->how == DELIVERY_REQUEUED || action->how == DELIVERY_HELD;
    bool is_taken = is_handed_back || action->how == DELIVERY_ACKNOWLEDGED;
    if (report->kind == REPORT_LOST_STEP && is_handed_back)
        step->srun_held_until = monotonic_seconds() + node.conf->message_timeout;
    if (report->kind == REPORT_BATCH && report->delivery && is_taken)
        step_incident(step, INCIDENT_RESENT);
    if (report->kind == REPORT_BATCH)
        step->delivery = action->how ?: step->delivery;
    /* What was done to the job says more than what became of the step's own end. */
    else if (report->kind == REPORT_LOST_STEP ? is_handed_back
                                              : !report->delivery && !step->delivery)
        step->delivery = action->how;
}

bool reports_hold_srun(const struct step *step)
{
    return step->stage == RESULT_COMPLETING &&
           (step->srun_held_until || (step->is_lost && has_undelivered(step, REPORT_LOST_STEP)));
}

bool reports_are_over(const struct step *step)
{
    return step->stage == RESULT_REPORTED && step->facts.delivered_us &&
           !report_find(step->run, REPORT_BATCH, step->id.step);
}

const char *reports_wait_reason(const struct step *step)
{
    if (!step->facts.result_us || step->facts.delivered_us)
        return NULL;
    if (step->stage == RESULT_COMPLETING && !reports_hold_srun(step))
        return "the step's other nodes have yet to finish";
    return step->job->local.reason;
}
