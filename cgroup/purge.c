/* Empties a step's cgroup: kill, wait for the kernel's notification, and check again. */
#include "cgroup/cgroupfs.h"
#include "cgroup/events.h"
#include "cgroup/notifier.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/process.h"

#include <signal.h>

/*
 * Seconds between polls. Nothing notifies us when a process joins late, or when a shortage of
 * descriptors ends.
 */
#define FIRST_RETRY 0.25
#define LONGEST_RETRY 30.0

struct cgroup_purge {
    struct ev_loop *loop;
    struct step_id id;
    ev_io changed;
    ev_timer retry;
    struct notifier notifier; /* on v1, only `ready`, which is one member's pidfd */
    cgroup_callback *empty;
    void *context;
};

static void stop_waiting(struct cgroup_purge *purge)
{
    ev_io_stop(purge->loop, &purge->changed);
    notifier_close(&purge->notifier);
}

/* v1 has no notification, but the cgroup cannot be empty before any one member has gone. */
static bool watch_v1_member(struct cgroup_purge *purge)
{
    struct err logged_by_the_kill;
    AUTO_FREE pid_t *pids = NULL;
    ssize_t count = cgroup_members(purge->id, &pids, &logged_by_the_kill);
    if (count <= 0)
        return count < 0;
    purge->notifier.ready = process_open_pid(pids[count - 1]);
    if (purge->notifier.ready < 0 && errno == ESRCH)
        ev_feed_event(purge->loop, &purge->changed, EV_READ);
    return true;
}

/* Unlike cgroup.procs, this counts a process until it has let go of the cgroup. */
static bool watch_v2_population(struct cgroup_purge *purge)
{
    struct err err;
    uint64_t populated;
    AUTO_FREE char *step = tree_step_path(MEMORY, purge->id);
    if (notifier_open(&purge->notifier, step, "cgroup.events", &err) < 0)
        return !cgroupfs_is_gone(&err);
    if (notifier_read(&purge->notifier, "populated", &populated))
        return populated;
    bool gone = errno == ENODEV;
    notifier_close(&purge->notifier);
    return !gone;
}

static void kill_and_wait(struct cgroup_purge *purge)
{
    stop_waiting(purge);
    bool may_have_members =
        (cgroup_tree_version() == 1 ? watch_v1_member : watch_v2_population)(purge);
    if (!may_have_members) {
        stop_waiting(purge);
        purge->empty(purge->context);
        return;
    }
    cgroup_signal(purge->id, SIGKILL);
    if (purge->notifier.ready >= 0) {
        ev_io_set(&purge->changed, purge->notifier.ready, EV_READ);
        ev_io_start(purge->loop, &purge->changed);
    }
}

static void on_changed(UNUSED struct ev_loop *loop, ev_io *io, UNUSED int events)
{
    kill_and_wait(CONTAINER_OF(io, struct cgroup_purge, changed));
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    ev_timer_again(loop, timer);
    timer->repeat = MIN(2 * timer->repeat, LONGEST_RETRY);
    kill_and_wait(CONTAINER_OF(timer, struct cgroup_purge, retry));
}

struct cgroup_purge *cgroup_purge_start(struct ev_loop *loop, struct step_id id,
                                        cgroup_callback *empty, void *context)
{
    struct cgroup_purge *purge = NEW(struct cgroup_purge);
    *purge = (struct cgroup_purge){
        .loop = loop,
        .id = id,
        .notifier = NOTIFIER_CLOSED,
        .empty = empty,
        .context = context,
    };
    ev_init(&purge->changed, on_changed);
    ev_timer_init(&purge->retry, on_retry, 0, FIRST_RETRY);
    ev_timer_start(loop, &purge->retry);
    return purge;
}

void cgroup_purge_free(struct cgroup_purge *purge)
{
    if (!purge)
        return;
    stop_waiting(purge);
    ev_timer_stop(purge->loop, &purge->retry);
    free(purge);
}
