/* Waits on a pidfd for each task that has started and whose end is not on record. */
#pragma once

#include "stepd/shared/facts.h"

#include <ev.h>

struct task_watch {
    const struct facts *facts;
    /* Called from the loop, when task_watch_is_gone has become true for some task. */
    void (*gone)(struct task_watch *watch);

    struct watched_task *tasks;
};

/* Call after a task's start or end was recorded. */
void task_watch_update(struct task_watch *watch, uint32_t task);
bool task_watch_is_gone(const struct task_watch *watch, uint32_t task);
void task_watch_stop(struct task_watch *watch);
