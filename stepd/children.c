/* Learns how the step's tasks end: as their parent, or as an adopter. */
#include "stepd/shepherd.h"

#include "common/loop.h"
#include "stepd/shared/task_end.h"

#include <sys/prctl.h>

static void on_child_ended(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    struct shepherd *shepherd = CONTAINER_OF(watcher, struct shepherd, child_ended);
    const struct facts *facts = &shepherd->facts;
    for (struct child_end end; child_peek(&end); child_reap(end.pid)) {
        launcher_take_reports(shepherd);
        launcher_child_ended(shepherd, &end);
        for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
            if (facts->tasks[i].start.pid != end.pid || facts->tasks[i].end.source)
                continue;
            struct record record = task_end_from_child(facts, i, &end, SOURCE_SHEPHERD);
            shepherd_record(shepherd, &record);
        }
    }
}

/*
 * An adopter is not the tasks' parent, so it asks the witness. Any other end comes from the daemon.
 */
static void on_task_gone(struct task_watch *watch)
{
    struct shepherd *shepherd = CONTAINER_OF(watch, struct shepherd, watch);
    struct record record;
    for (uint32_t i = 0; i < shepherd->facts.accepted.task_count; i++)
        if (task_watch_is_gone(watch, i) && task_end_from_witness(&shepherd->facts, i, &record) > 0)
            shepherd_record(shepherd, &record);
}

void children_watch(struct shepherd *shepherd)
{
    if (shepherd->adopting) {
        shepherd->watch = (struct task_watch){ .facts = &shepherd->facts, .gone = on_task_gone };
        for (uint32_t i = 0; i < shepherd->facts.accepted.task_count; i++)
            task_watch_update(&shepherd->watch, i);
        return;
    }
    /* Orphaned descendants of the tasks are then reaped here, and do not wake the daemon. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ev_signal_init(&shepherd->child_ended, on_child_ended, SIGCHLD);
    ev_signal_start(main_loop(), &shepherd->child_ended);
}
