#include "stepd/shared/task_watch.h"

#include "common/alloc.h"
#include "common/loop.h"

static const double RETRY_WITHOUT_DESCRIPTORS = 1;

struct watched_task {
    struct task_watch *watch;
    ev_io pidfd;
    ev_timer retry;
    bool gone;
};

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
