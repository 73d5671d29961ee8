#include "slurmd/jobs/collect.h"

#include "cgroup/cgroup.h"
#include "common/log.h"
#include "common/loop.h"
#include "stepd/shared/task_end.h"

#include <uthash.h>

/* In seconds. */
static const double WITNESS_RETRY = 1;
static const double REAPING_PAUSE = 0.05;

/* The tasks whose end is awaited, by pid. */
static struct expected_task {
    pid_t pid;
    struct step *step;
    uint32_t task;
    UT_hash_handle hh;
} * expected;

/* A task can end, and be reaped here, before its shepherd's last messages have been read. */
static struct child_end strangers[64];
static size_t stranger_count;

static struct expected_task *find(pid_t pid)
{
    struct expected_task *found;
    HASH_FIND(hh, expected, &pid, sizeof pid, found);
    return found;
}

static void stop_expecting(struct expected_task *entry)
{
    HASH_DEL(expected, entry);
    free(entry);
}

static bool claim(struct step *step, uint32_t task, const struct child_end *end)
{
    const struct task_started *start = &step->facts.tasks[task].start;
    if (start->pid != end->pid || (end->start_time && start->start_time != end->start_time))
        return false;
    struct record record = task_end_from_child(&step->facts, task, end, SOURCE_DAEMON);
    step_record(step, &record);
    return true;
}

void collect_children(void)
{
    for (struct child_end end; child_peek(&end); child_reap(end.pid)) {
        struct expected_task *entry = find(end.pid);
        if (!entry || !claim(entry->step, entry->task, &end))
            strangers[stranger_count++ % COUNT_OF(strangers)] = end;
    }
}

static void on_pause_over(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    collect_children();
}

/*
 * The kernel looks through all the daemon's children for one that has ended, so that is done
 * seldom. No task waits for it: the supervisor asks at once when one can have become a child.
 */
static void on_child(UNUSED struct ev_loop *loop, UNUSED ev_signal *watcher, UNUSED int events)
{
    static ev_timer pause = { .cb = on_pause_over };
    if (!ev_is_active(&pause))
        timer_set(&pause, REAPING_PAUSE);
}

void collect_start(void)
{
    static ev_signal watcher;
    ev_signal_init(&watcher, on_child, SIGCHLD);
    ev_signal_start(main_loop(), &watcher);
}

void collect_expect(struct step *step, uint32_t task)
{
    pid_t pid = step->facts.tasks[task].start.pid;
    struct expected_task *entry = find(pid);
    if (entry)
        stop_expecting(entry);
    entry = NEW(struct expected_task);
    *entry = (struct expected_task){ pid, step, task };
    HASH_ADD(hh, expected, pid, sizeof pid, entry);
}

void collect_forget(struct step *step)
{
    for (uint32_t i = 0; i < step->facts.accepted.task_count; i++) {
        struct expected_task *entry = find(step->facts.tasks[i].start.pid);
        if (entry && entry->step == step)
            stop_expecting(entry);
    }
}

/* With no journal and no witness, the step lasts as long as its first process, with no status. */
static int find_eldest(struct step_id id, struct task_started *start, struct err *err)
{
    AUTO_FREE pid_t *pids = NULL;
    ssize_t count = cgroup_members(id, &pids, err);
    for (ssize_t i = 0; i < count; i++) {
        uint64_t time;
        if (process_start_time(pids[i], &time) < 0) {
            if (errno != ESRCH)
                return err_set(err, errno, "read the start time of pid %d", pids[i]);
        } else if (!start->pid || time < start->start_time ||
                   (time == start->start_time && pids[i] < start->pid)) {
            *start = (struct task_started){ start->task, pids[i], time };
        }
    }
    return count < 0 ? -1 : 0;
}

int collect_starts(struct step *step, struct err *err)
{
    const struct facts *facts = &step->facts;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        if (facts->tasks[i].start.pid || facts->tasks[i].end.source)
            continue;
        struct witness_task seen;
        struct record record = { .type = RECORD_TASK_STARTED, .task_started.task = i };
        int witnessed = witness_task(step->id, i, &seen);
        if (witnessed < 0)
            return err_set(err, errno, "ask the witness");
        if (witnessed)
            record.task_started = (struct task_started){ i, seen.pid, seen.start_time };
        else if (!facts->tasks_started && !step->supervisor.launched_here &&
                 find_eldest(step->id, &record.task_started, err) < 0)
            return -1;
        if (!record.task_started.pid)
            record = task_end_lost(facts, i);
        step_record(step, &record);
    }
    return 0;
}

static void collect_end(struct step *step, uint32_t task)
{
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        if (claim(step, task, &strangers[i]))
            return;
    struct record record;
    int witnessed = task_end_from_witness(&step->facts, task, &record);
    if (witnessed < 0) {
        log_error("%s: ask the witness: %m", step_id_title(step->id).text);
        timer_set(&step->poke, WITNESS_RETRY);
        return;
    }
    if (!witnessed)
        record = task_end_lost(&step->facts, task);
    step_record(step, &record);
}

void collect_ends(struct step *step)
{
    collect_children();
    for (uint32_t i = 0; i < step->facts.accepted.task_count; i++)
        if (task_watch_is_gone(&step->supervisor.tasks, i))
            collect_end(step, i);
}

/* Without the witness the debugger is waited for, unless a stop has ended every process. */
void collect_held_ends(struct step *step)
{
    const struct facts *facts = &step->facts;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        const struct task_facts *task = &facts->tasks[i];
        if (!task->start.pid || task->end.source || !process_is_held_by_debugger(task->start.pid))
            continue;
        struct record record;
        AUTO_FREE pid_t *pids = NULL;
        int witnessed = task_end_from_witness(facts, i, &record);
        if (witnessed > 0) {
            step_record(step, &record);
        } else if (!witnessed && facts->stop_us &&
                   cgroup_members(step->id, &pids, &(struct err){ 0 }) == 0) {
            record = task_end_lost(facts, i);
            step_record(step, &record);
        }
    }
}
