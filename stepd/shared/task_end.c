#include "stepd/shared/task_end.h"

#include "cgroup/cgroup.h"
#include "stepd/shared/task_usage.h"

#include <sys/wait.h>

/* A step's only task has all of the step's cgroup. What cannot be read here is read at the end. */
static struct record end_record(const struct facts *facts, struct task_ended end)
{
    struct step_id id = facts->accepted.id;
    uint32_t own = facts->accepted.task_count > 1 ? end.task : WHOLE_STEP;
    struct cgroup_usage usage;
    struct err unread;
    if (WIFSIGNALED(end.status))
        end.sender =
            witness_sender(id, end.task, facts->tasks[end.task].start.pid, WTERMSIG(end.status));
    if (cgroup_sample(id, own, &usage, &unread) == 0 &&
        cgroup_read_oom_kills(id, own, &end.oom_kills, &unread) == 0) {
        task_usage_raise(&end.usage, task_usage_of(&usage));
        end.usage.oom_kills = end.oom_kills;
    } else if (cgroup_read_oom_kills(id, WHOLE_STEP, &end.oom_kills, &unread) < 0) {
        end.oom_kills = 0;
    }
    return (struct record){ .type = RECORD_TASK_ENDED, .task_ended = end };
}

struct record task_end_from_child(const struct facts *facts, uint32_t task,
                                  const struct child_end *end, enum status_source source)
{
    struct task_ended ended = { task, source, end->status, end->reached_exec, end->max_rss };
    if (end->has_traffic)
        ended.usage = (struct task_usage){ TASK_TRAFFIC_KNOWN, .read = end->traffic.read,
                                           .written = end->traffic.written };
    return end_record(facts, ended);
}

int task_end_from_witness(const struct facts *facts, uint32_t task, struct record *record)
{
    const struct task_started *start = &facts->tasks[task].start;
    struct witness_task seen;
    int known = witness_task(facts->accepted.id, task, &seen);
    if (known <= 0)
        return known;
    if (!seen.ended || seen.pid != start->pid || seen.start_time != start->start_time)
        return 0;
    *record = end_record(facts, (struct task_ended){ task, SOURCE_WITNESS, seen.status,
                                                     seen.reached_exec, seen.max_rss });
    return 1;
}

struct record task_end_lost(const struct facts *facts, uint32_t task)
{
    return end_record(facts, (struct task_ended){ task, SOURCE_LOST });
}
