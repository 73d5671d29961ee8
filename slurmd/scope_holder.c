#include "slurmd/scope_holder.h"

#include "cgroup/cgroup.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/worker.h"

static const double RETRY_SECONDS = 1;

static ev_io death;
static ev_timer retry;
static struct {
    struct work_item item;
    int pidfd;
    struct err err;
    bool complained;
} repair;

static void keep(UNUSED struct work_item *item)
{
    repair.pidfd = cgroup_tree_keep(&repair.err);
}

/* It can fail for a moment, while systemd is still removing the old scope. */
static void on_kept(UNUSED struct work_item *item)
{
    if (repair.pidfd >= 0) {
        ev_io_set(&death, repair.pidfd, EV_READ);
        ev_io_start(main_loop(), &death);
    } else {
        if (!repair.complained)
            log_warning("%s; trying again", repair.err.text);
        timer_set(&retry, RETRY_SECONDS);
    }
    repair.complained = repair.pidfd < 0;
}

static void start_repair(void)
{
    worker_run(WORKER_NAMES, &repair.item, keep, on_kept);
}

static void on_retry(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    start_repair();
}

static void on_death(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    io_close(watcher);
    log_warning("the process that holds the jobs' scope has died; starting another");
    start_repair();
}

void scope_holder_watch(void)
{
    if (!cgroup_tree_has_scope_holder())
        return;
    ev_init(&death, on_death);
    ev_init(&retry, on_retry);
    start_repair();
}
