#include "slurmd/diag/first_failure.h"

#include "stepd/shared/verdict.h"

#include <signal.h>
#include <sys/wait.h>

/* No stop sends these. An MPI server may hear of a crash, and stop the step, before its end. */
static bool is_crash(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGABRT || number == SIGSYS;
}

static struct first_failure failure_in(const struct facts *facts, const struct record *record)
{
    struct first_failure failure = { record->time_us, VERDICT_OOM, NO_STATUS };
    if (record->type == RECORD_OOM_KILL)
        return failure;
    uint32_t task = record->task_ended.task;
    if (record->type != RECORD_TASK_ENDED || task >= facts->accepted.task_count ||
        !task_has_status(facts, task))
        return (struct first_failure){ 0 };
    const struct task_ended *end = &facts->tasks[task].end;
    bool follows_stop = facts->stop_us && facts->stop_us <= record->time_us;
    if (end->oom_kills)
        return failure;
    if (!end->status || facts->failure ||
        (follows_stop && !(facts->stop.reason == STOP_CANCEL && is_crash(end->status))))
        return (struct first_failure){ 0 };
    failure.time_us = follows_stop ? facts->stop_us : record->time_us;
    failure.verdict = WIFSIGNALED(end->status) ? VERDICT_SIGNALED : VERDICT_FAILED;
    failure.status = end->status;
    failure.task = &facts->tasks[task];
    failure.sender = end->sender.kind ? &end->sender : NULL;
    return failure;
}

/* The task that was the first victim, or else the only one that lost a process. */
static const struct task_facts *task_of_kill(const struct facts *facts)
{
    const struct task_facts *bereft = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        const struct task_facts *task = &facts->tasks[i];
        if (facts->victim_count && task->start.pid && task->start.pid == facts->victims[0].pid)
            return task;
        if (task->end.usage.oom_kills || facts->accepted.task_count == 1) {
            bereft = task;
            count++;
        }
    }
    return count == 1 ? bereft : NULL;
}

struct first_failure first_failure_of(const struct facts *facts)
{
    struct first_failure first = { 0 };
    if (facts->result.verdict == VERDICT_OOM) /* its count may be all that is left */
        first = (struct first_failure){ facts->result_us, VERDICT_OOM, NO_STATUS };
    struct record_cursor cursor = { facts->log, facts->log_size };
    for (struct record record; records_next(&cursor, &record);) {
        struct first_failure failure = failure_in(facts, &record);
        if (failure.time_us && (!first.time_us || failure.time_us < first.time_us))
            first = failure;
    }
    if (first.verdict == VERDICT_OOM) {
        first.task = task_of_kill(facts);
        first.victim = facts->victim_count ? facts->victims : NULL;
    }
    if (first.task)
        first.rank = facts_rank_of(facts, first.task - facts->tasks);
    return first;
}
