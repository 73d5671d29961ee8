/* Turns the kernel's OOM notifications into cues to read the counter. */
#include "cgroup/cgroupfs.h"
#include "cgroup/events.h"
#include "cgroup/notifier.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/loop.h"

#include <sys/eventfd.h>

/* In seconds. The kernel prints a report before it kills, maybe to a slow console. */
static const double SHORTEST_PAUSE = 0.001, LAST_REPEAT = 10;

struct oom_watch {
    struct ev_loop *loop;
    ev_io notified;
    ev_timer repeat;
    double notified_at;
    struct notifier notifier; /* on v1, only `ready`, which is an eventfd */
    uint64_t kills;
    cgroup_callback *cue;
    void *context;
};

/* The callback comes last, since it may free the watch. */
static void give_cue(struct oom_watch *watch)
{
    double waited = monotonic_seconds() - watch->notified_at;
    watch->repeat.repeat = waited < LAST_REPEAT ? MAX(waited / 4, SHORTEST_PAUSE) : 0;
    ev_timer_again(watch->loop, &watch->repeat);
    watch->cue(watch->context);
}

static void on_repeat(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    give_cue(CONTAINER_OF(timer, struct oom_watch, repeat));
}

/* memory.events also changes at each reclaim, which is no cue. */
static bool take_notification(struct oom_watch *watch)
{
    eventfd_t count;
    if (cgroup_version() == 1)
        return eventfd_read(watch->notifier.ready, &count) == 0;
    uint64_t before = watch->kills;
    if (!notifier_read(&watch->notifier, "oom_kill", &watch->kills))
        ev_io_stop(watch->loop, &watch->notified);
    return watch->kills != before;
}

static void on_notified(UNUSED struct ev_loop *loop, ev_io *io, UNUSED int events)
{
    struct oom_watch *watch = CONTAINER_OF(io, struct oom_watch, notified);
    if (take_notification(watch)) {
        watch->notified_at = monotonic_seconds();
        give_cue(watch);
    }
}

static int open_v1_eventfd(struct notifier *notifier, const char *cgroup, struct err *err)
{
    AUTO_CLOSE int control = cgroupfs_open(cgroup, "memory.oom_control", err);
    if (control < 0)
        return -1;
    AUTO_CLOSE int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0)
        return err_set(err, errno, "eventfd");
    AUTO_FREE char *request = xasprintf("%d %d", event, control);
    if (cgroupfs_write(cgroup, "cgroup.event_control", request, err) < 0)
        return -1;
    notifier->ready = take_fd(&event);
    return 0;
}

struct oom_watch *oom_watch_start(struct ev_loop *loop, struct step_id id, cgroup_callback *cue,
                                  void *context, struct err *err)
{
    /* Whoever takes over a step comes here, and its last owner may have died in mid-kill. */
    cgroup_tree.backend->freeze(id, false);

    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    struct notifier notifier = NOTIFIER_CLOSED;
    if ((cgroup_version() == 1 ? open_v1_eventfd(&notifier, step, err)
                               : notifier_open(&notifier, step, "memory.events", err)) < 0)
        return NULL;
    struct oom_watch *watch = NEW(struct oom_watch);
    *watch =
        (struct oom_watch){ .loop = loop, .notifier = notifier, .cue = cue, .context = context };
    ev_init(&watch->repeat, on_repeat);
    ev_io_init(&watch->notified, on_notified, notifier.ready, EV_READ);
    ev_io_start(loop, &watch->notified);
    return watch;
}

void oom_watch_free(struct oom_watch *watch)
{
    if (!watch)
        return;
    ev_io_stop(watch->loop, &watch->notified);
    ev_timer_stop(watch->loop, &watch->repeat);
    notifier_close(&watch->notifier);
    free(watch);
}
