#include "stepd/shared/verdict.h"

#include "stepd/shared/task_usage.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* As under stock, a signal outranks an exit code, unless it is the SIGKILL that ends a stop. */
static bool outranks_exits(const struct facts *facts, int status)
{
    return WIFSIGNALED(status) && !(facts->stop_interrupted && WTERMSIG(status) == SIGKILL);
}

static bool is_worse(const struct facts *facts, int status, int than)
{
    if (outranks_exits(facts, status) != outranks_exits(facts, than))
        return outranks_exits(facts, status);
    return status > than;
}

/* A task whose gate closes kills itself, and may first complain into a broken pipe. */
static bool passed_gate(const struct task_ended *end)
{
    return end->reached_exec || end->source == SOURCE_SHEPHERD ||
           (WIFSIGNALED(end->status) && WTERMSIG(end->status) != SIGKILL &&
            WTERMSIG(end->status) != SIGPIPE);
}

bool task_has_status(const struct facts *facts, uint32_t task)
{
    const struct task_ended *end = &facts->tasks[task].end;
    return end->source && end->source != SOURCE_LOST &&
           (passed_gate(end) || facts->failure || facts->stop_interrupted);
}

static int worst_status(const struct facts *facts)
{
    int worst = 0;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        if (!task_has_status(facts, i))
            return NO_STATUS;
        if (is_worse(facts, facts->tasks[i].end.status, worst))
            worst = facts->tasks[i].end.status;
    }
    return facts->accepted_us && facts_tasks_over(facts) ? worst : NO_STATUS;
}

static enum verdict decide(const struct facts *facts, int status, uint64_t oom_kills)
{
    if (oom_kills)
        return VERDICT_OOM;
    if (facts->stop_interrupted && facts->accepted.task_count)
        return facts->stop.reason == STOP_TIME_LIMIT ? VERDICT_TIMEOUT : VERDICT_CANCELLED;
    if (facts->failure)
        return VERDICT_LAUNCH_FAILED;
    if (status == NO_STATUS)
        return VERDICT_ORPHANED;
    if (WIFSIGNALED(status))
        return VERDICT_SIGNALED;
    return status ? VERDICT_FAILED : VERDICT_COMPLETED;
}

/* The node is to blame only if no kill was for a limit of the job's own. */
static enum oom_cause overall_cause(const struct facts *facts)
{
    enum oom_cause cause = OOM_CAUSE_UNKNOWN;
    for (uint32_t i = 0; i < facts->victim_count; i++) {
        enum oom_cause one = facts->victims[i].cause;
        if (one && (!cause || one < cause))
            cause = one;
    }
    return cause;
}

bool usage_reached_limit(const struct facts *facts, const struct cgroup_usage *usage)
{
    return usage->step_limit_hits || usage->job_limit_hits > facts->accepted.earlier_limit_hits;
}

static uint64_t peak_resident(const struct facts *facts, const struct cgroup_usage *usage)
{
    uint64_t most = MAX(facts->peak_resident, usage->resident);
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        most = MAX(most, task_usage_so_far(facts, i).resident);
    for (uint32_t i = 0; i < facts->victim_count; i++)
        most = MAX(most, facts->victims[i].step_memory);
    return most;
}

bool launch_failed_on_files(const struct facts *facts)
{
    return facts->failure && strcmp(facts->failure->stage, STAGE_FILES) == 0;
}

struct result verdict_of(const struct facts *facts, const struct cgroup_usage *usage)
{
    struct result result = {
        .status = worst_status(facts),
        .oom_kills = MAX(facts->oom_kills, usage->oom_kills),
        .oom_cause = overall_cause(facts),
        .peak = usage->peak,
        .stalled_us = usage->stalled_us,
        .user_us = usage->user_us,
        .system_us = usage->system_us,
        .major_faults = usage->major_faults,
        .measured = usage->measured,
        .job_peak = usage->job_peak,
    };
    result.verdict = decide(facts, result.status, result.oom_kills);
    result.reached_limit = usage_reached_limit(facts, usage) ||
                           result.oom_cause == OOM_CAUSE_STEP || result.oom_cause == OOM_CAUSE_JOB;
    if (result.verdict == VERDICT_LAUNCH_FAILED) {
        result.fault = facts->failure->fault;
        result.failed_on_files = launch_failed_on_files(facts);
    }
    result.peak_resident = peak_resident(facts, usage);
    return result;
}

bool result_earns_retry(const struct accepted *accepted, const struct result *result)
{
    bool is_jobs_limit = result->oom_cause ? result->oom_cause == OOM_CAUSE_JOB
                                           : result->reached_limit && !accepted->step_memory;
    return result->verdict == VERDICT_OOM && is_jobs_limit && accepted->retry.next_mib;
}
