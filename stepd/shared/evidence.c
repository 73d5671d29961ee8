#include "stepd/shared/evidence.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"

#include <string.h>

enum {
    MAX_GENERATIONS = 8,
    MAX_COMPARED = 1024, /* so that no job can hold up its own result */
};

static void add(struct evidence *evidence, enum occasion occasion, uint32_t task,
                const struct process_snapshot *process)
{
    uint32_t ordinal = evidence->count++;
    evidence->records = xreallocarray(evidence->records, evidence->count, sizeof(struct record));
    evidence->records[ordinal] = (struct record){
        .type = RECORD_SNAPSHOT,
        .snapshot = { .occasion = occasion, .ordinal = ordinal, .task = task, .process = *process }
    };
}

static void descend_to_busy_child(struct process_snapshot *process)
{
    for (int i = 0; i < MAX_GENERATIONS && strcmp(process->waits_in, "do_wait") == 0; i++) {
        struct process_snapshot child;
        if (process_snapshot(process_newest_child(process->pid), &child) < 0)
            return;
        *process = child;
    }
}

struct evidence evidence_of_tasks(const struct facts *facts)
{
    struct evidence evidence = { 0 };
    for (uint32_t i = 0; i < MIN(facts->accepted.task_count, MAX_SNAPSHOTS); i++) {
        const struct task_started *start = &facts->tasks[i].start;
        struct process_snapshot process;
        uint64_t start_time;
        /* Only the first shepherd is the task's parent, so the pid may be another user's by now. */
        if (!start->pid || facts->tasks[i].end.source ||
            process_snapshot(start->pid, &process) < 0 ||
            process_start_time(start->pid, &start_time) < 0 || start_time != start->start_time)
            continue;
        descend_to_busy_child(&process);
        add(&evidence, AT_STOP, i, &process);
    }
    return evidence;
}

static bool is_at_jobs_limit(const struct accepted *accepted, enum oom_cause cause)
{
    if (cause != OOM_CAUSE_UNKNOWN)
        return cause != OOM_CAUSE_STEP;
    return accepted->job_memory && !accepted->step_memory;
}

struct size {
    pid_t pid;
    uint64_t resident;
};

static int largest_first(const void *left, const void *right)
{
    const struct size *a = left, *b = right;
    return (a->resident < b->resident) - (a->resident > b->resident);
}

struct evidence evidence_of_largest(const struct facts *facts, enum oom_cause cause, pid_t victim)
{
    struct evidence evidence = { 0 };
    AUTO_FREE pid_t *pids = NULL;
    uint32_t whole = is_at_jobs_limit(&facts->accepted, cause) ? WHOLE_JOB : WHOLE_STEP;
    ssize_t found = cgroup_task_members(facts->accepted.id, whole, &pids, &(struct err){ 0 });
    size_t count = MIN(MAX(found, 0), MAX_COMPARED);
    AUTO_FREE struct size *sizes = xcalloc(count + 1, sizeof *sizes);
    for (size_t i = 0; i < count; i++)
        sizes[i] = (struct size){ pids[i], pids[i] == victim ? 0 : process_resident(pids[i]) };
    qsort(sizes, count, sizeof *sizes, largest_first);
    struct process_snapshot process;
    for (size_t i = 0; i < MIN(count, FEW_SNAPSHOTS) && sizes[i].resident; i++)
        if (process_snapshot(sizes[i].pid, &process) == 0 && process.resident)
            add(&evidence, AT_OOM_KILL, 0, &process);
    return evidence;
}

struct evidence evidence_of_unkillable(const struct facts *facts)
{
    struct evidence evidence = { 0 };
    AUTO_FREE pid_t *pids = NULL;
    ssize_t count = cgroup_members(facts->accepted.id, &pids, &(struct err){ 0 });
    struct process_snapshot process;
    for (ssize_t i = 0; i < count && evidence.count < FEW_SNAPSHOTS; i++)
        if (process_snapshot(pids[i], &process) == 0)
            add(&evidence, AT_UNKILLABLE, 0, &process);
    return evidence;
}

uint64_t evidence_limit(const struct facts *facts, enum oom_cause cause)
{
    const struct accepted *accepted = &facts->accepted;
    if (cause == OOM_CAUSE_PARENT || cause == OOM_CAUSE_NODE)
        return 0;
    return is_at_jobs_limit(accepted, cause) ? accepted->job_memory : accepted->step_memory;
}

struct memory_fill evidence_of_fill(const struct facts *facts, enum oom_cause cause, int tries)
{
    uint64_t limit = evidence_limit(facts, cause);
    uint32_t whole = is_at_jobs_limit(&facts->accepted, cause) ? WHOLE_JOB : WHOLE_STEP;
    struct cgroup_fill fill;
    struct err err = { 0 };
    while (limit && cgroup_read_fill(facts->accepted.id, whole, &fill, &err) < 0) {
        if (err.code != EAGAIN || --tries <= 0)
            return (struct memory_fill){ 0 };
        usleep(1000);
    }
    return limit ? (struct memory_fill){ limit, fill.shared, fill.cache, fill.kernel }
                 : (struct memory_fill){ 0 };
}
