/*
 * Takes a step from running to its result: carries out stops, records OOM kills, and when the tasks
 * are over kills what they left and reaches the verdict. It is driven by the facts alone, so
 * whoever watches the step runs it: the first shepherd, an adopter, or in the end the daemon.
 */
#pragma once

#include "cgroup/events.h"
#include "stepd/shared/facts.h"

enum ending_state {
    ENDING_OFF,
    ENDING_RUNNING,
    ENDING_STOPPING,      /* TERM was sent */
    ENDING_KILLED,        /* KILL was sent */
    ENDING_PURGING,       /* the tasks are over */
    ENDING_AWAITING_HOST, /* no process is left, and the plugins make their last calls */
    ENDING_STATE_END,
};

struct ending {
    const struct facts *facts;
    /* Must add the record to the facts. It may call any function here, but not free the ending. */
    void (*record)(struct ending *ending, struct record *record);

    enum ending_state state;
    ev_timer kill_timer;
    struct oom_watch *oom_watch;
    struct cgroup_purge *purge;
    bool kills_tasks; /* rather than their epilogs, which a stop may also find running */
    bool came_late;   /* after the first OOM kill, so that nothing is as it was then */
    struct memory_fill fill;
    double fill_read_at;
};

void ending_start(struct ending *ending);
/* Call when the facts have changed. */
void ending_update(struct ending *ending);
/* Looks for OOM kills from before the start. */
void ending_check_oom(struct ending *ending);
void ending_stop(struct ending *ending);

/* Whether all that stands between the step and its result is to kill what is left. */
bool ending_needs_only_kills(const struct facts *facts);
