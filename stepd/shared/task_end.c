#include "stepd/shared/task_end.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/loop.h"
#include "stepd/shared/task_usage.h"

#include <sys/wait.h>

static const double RETRY_WITHOUT_DESCRIPTORS = 1;

struct watched_task {
    struct task_watch *watch;
    ev_io pidfd;
    ev_timer retry;
    bool gone;
};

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
    if (cgroup_read_use(id, own, &usage, &unread) == 0 &&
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

static void let_go(struct watched_task *watched)
{
    bool has_pidfd = ev_is_active(&watched->pidfd);
    ev_timer_stop(main_loop(), &watched->retry);
    ev_io_stop(main_loop(), &watched->pidfd);
    if (has_pidfd)
        close(watched->pidfd.fd);
}

static void on_exit_seen(UNUSED struct ev_loop *loop, ev_io *pidfd, UNUSED int events)
{
    struct watched_task *watched = CONTAINER_OF(pidfd, struct watched_task, pidfd);
    let_go(watched);
    watched->gone = true;
    watched->watch->gone(watched->watch);
}

static void on_retry(UNUSED struct ev_loop *loop, ev_timer *retry, UNUSED int events)
{
    struct watched_task *watched = CONTAINER_OF(retry, struct watched_task, retry);
    task_watch_update(watched->watch, watched - watched->watch->tasks);
}

void task_watch_update(struct task_watch *watch, uint32_t task)
{
    const struct task_facts *known = &watch->facts->tasks[task];
    if (!watch->tasks)
        watch->tasks = xcalloc(watch->facts->accepted.task_count, sizeof *watch->tasks);
    struct watched_task *watched = &watch->tasks[task];
    let_go(watched);
    if (!known->start.pid || known->end.source || watched->gone)
        return;

    int pidfd = process_open(known->start.pid, known->start.start_time);
    bool gone = pidfd < 0 && errno == ESRCH;
    watched->watch = watch;
    ev_io_init(&watched->pidfd, on_exit_seen, pidfd, EV_READ);
    ev_init(&watched->retry, on_retry);
    if (gone)
        ev_feed_event(main_loop(), &watched->pidfd, EV_READ);
    else if (pidfd < 0)
        timer_set(&watched->retry, RETRY_WITHOUT_DESCRIPTORS);
    else
        ev_io_start(main_loop(), &watched->pidfd);
}

bool task_watch_is_gone(const struct task_watch *watch, uint32_t task)
{
    return watch->tasks && watch->tasks[task].gone && !watch->facts->tasks[task].end.source;
}

void task_watch_stop(struct task_watch *watch)
{
    for (uint32_t i = 0; watch->tasks && i < watch->facts->accepted.task_count; i++)
        let_go(&watch->tasks[i]);
    free(TAKE(watch->tasks));
}
