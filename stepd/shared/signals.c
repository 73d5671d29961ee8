#include "stepd/shared/signals.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/log.h"

#include <signal.h>

struct member {
    pid_t pid; /* first, to serve as the key */
    struct lineage lineage;
};

struct members {
    struct member *items; /* sorted */
    size_t count;
};

int signal_in_effect(pid_t pid, int number)
{
    bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    return stops && process_takes_default_action(pid, number) ? SIGSTOP : number;
}

static int send_to(pid_t pid, uint64_t start_time, int number, struct err *err)
{
    AUTO_CLOSE int pidfd = process_open(pid, start_time);
    if ((pidfd < 0 || process_signal(pidfd, signal_in_effect(pid, number)) < 0) && errno != ESRCH)
        return err_set(err, errno, "signal pid %d", pid);
    return 0;
}

static int signal_tasks(const struct facts *facts, int number, struct err *err)
{
    int status = 0;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        const struct task_facts *task = &facts->tasks[i];
        if (task->start.pid && !task->end.source)
            status |= send_to(task->start.pid, task->start.start_time, number, err);
    }
    return status;
}

/*
 * A pid that is listed both before and after its start time was read is that very process, or that
 * one is dead. After a failure, `members` has those that were found.
 */
static int list_members(struct step_id id, struct members *members, struct err *err)
{
    AUTO_FREE pid_t *before = NULL;
    AUTO_FREE pid_t *after = NULL;
    ssize_t count = cgroup_members(id, &before, err);
    if (count <= 0)
        return (int)count;
    int status = 0;
    size_t seen = 0;
    members->items = xcalloc(count, sizeof *members->items);
    for (ssize_t i = 0; i < count; i++)
        if (process_lineage(before[i], &members->items[seen].lineage) == 0)
            members->items[seen++].pid = before[i];
        else if (errno != ESRCH)
            status = err_set(err, errno, "look at pid %d", before[i]);

    count = cgroup_members(id, &after, err);
    if (count <= 0)
        return status | (int)count;
    qsort(after, count, sizeof *after, compare_pids);
    for (size_t i = 0; i < seen; i++)
        if (bsearch(&members->items[i].pid, after, count, sizeof *after, compare_pids))
            members->items[members->count++] = members->items[i];
    qsort(members->items, members->count, sizeof *members->items, compare_pids);
    return status;
}

static bool is_reached(const struct facts *facts, const struct members *members,
                       const struct member *member)
{
    if (facts->accepted.reach == REACH_GROUPS)
        return facts_pid_is_task(facts, member->lineage.group);
    if (facts->accepted.reach != REACH_DESCENDANTS)
        return true;
    /* Bounded, because pids that were reused during the listing could form a ring. */
    for (size_t hops = 0; member && hops < members->count; hops++) {
        if (facts_pid_is_task(facts, member->pid))
            return true;
        member = bsearch(&member->lineage.parent, members->items, members->count, sizeof *member,
                         compare_pids);
    }
    return false;
}

/* All are listed before any is signalled, since a parent that dies lets go of its children. */
static int signal_members(const struct facts *facts, int number, struct err *err)
{
    struct members members = { 0 };
    int status = list_members(facts->accepted.id, &members, err);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        if (is_reached(facts, &members, member))
            status |= send_to(member->pid, member->lineage.start_time, number, err);
    }
    free(members.items);
    return status;
}

int signal_step(const struct facts *facts, int number)
{
    struct step_id id = facts->accepted.id;
    enum reach reach = facts->accepted.reach;
    if (number == SIGSTOP && (reach == REACH_TASKS || reach == REACH_ALL)) {
        cgroup_freeze_step(id, true);
        return 0;
    }
    struct err err;
    int status = (reach == REACH_TASKS ? signal_tasks : signal_members)(facts, number, &err);
    if (number == SIGCONT)
        cgroup_freeze_step(id, false);
    if (status < 0)
        log_error("%s: signal %d may have missed a process: %s", step_id_title(id).text, number,
                  err.text);
    return status;
}
