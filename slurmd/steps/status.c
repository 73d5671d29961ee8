#include "slurmd/steps/status.h"

#include "proto/codes.h"
#include "stepd/shared/verdict.h"

#include <signal.h>
#include <sys/wait.h>

/* No process can end so, and neither srun nor the controller takes it for success. */
static const uint32_t STATUS_LOST = PSEUDO_NODE_FAIL;

uint32_t status_of_step(const struct facts *facts)
{
    const struct result *result = &facts->result;
    if (result->verdict == VERDICT_OOM)
        return SLURM_STATUS_OOM;
    if (result->failed_on_files) /* stock's mark, which users know as 0:53 */
        return RC_IO_ERROR;
    if (facts->accepted.id.step == STEP_EXTERN)
        return 0;
    return result->status == NO_STATUS ? STATUS_LOST : (uint32_t)result->status;
}

/* For a task whose own cgroup was not read, there are only the victims' pids and its status. */
static bool lost_a_process(const struct facts *facts, const struct task_facts *task)
{
    if (task->end.usage.known & TASK_CGROUP_KNOWN)
        return task->end.usage.oom_kills;
    bool has_stray_victim = facts->oom_kills > facts->victim_count;
    for (uint32_t i = 0; i < facts->victim_count; i++) {
        pid_t victim = facts->victims[i].pid;
        if (victim && victim == task->start.pid)
            return true;
        has_stray_victim |= !facts_pid_is_task(facts, victim);
    }
    bool looks_killed =
        task->end.status == SIGKILL || task->end.status == W_EXITCODE(128 + SIGKILL, 0);
    return looks_killed && task->end.oom_kills && has_stray_victim;
}

/* srun must hear of an OOM kill that is nobody's, so the last task to be reported bears it. */
static bool bears_stray_kill(const struct facts *facts, uint32_t task)
{
    if (facts->result.verdict != VERDICT_OOM)
        return false;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        if (lost_a_process(facts, &facts->tasks[i]) ||
            (i > task && !facts->tasks[i].marked[MARK_SRUN_TOLD]))
            return false;
    return true;
}

uint32_t status_of_task(const struct facts *facts, uint32_t task)
{
    const struct task_ended *end = &facts->tasks[task].end;
    if (facts->oom_kills &&
        (lost_a_process(facts, &facts->tasks[task]) || bears_stray_kill(facts, task)))
        return SLURM_STATUS_OOM;
    if (!facts->tasks_started) /* what srun itself exits with when it cannot launch */
        return W_EXITCODE(1, 0);
    return task_has_status(facts, task) ? (uint32_t)end->status : STATUS_LOST;
}

uint32_t status_merged(uint32_t one, uint32_t other)
{
    return one == SLURM_STATUS_OOM || other == SLURM_STATUS_OOM ? SLURM_STATUS_OOM
                                                                : MAX(one, other);
}
