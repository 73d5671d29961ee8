/* The daemon's GPU process. It runs only while it is needed, so that an idle card can be reset. */
#pragma once

#include "slurmd/gpu/link.h"

struct gpu_call {
    enum gpu_request_kind kind;
    const char *id;
    struct gpu_clocks clocks;
    const pid_t *pids;
    size_t pid_count;
    /* From the loop. The first is optional; without an answer, `outcome` is NULL. */
    void (*take_reading)(struct gpu_call *call, const struct gpu_reading *reading);
    void (*done)(struct gpu_call *call, const struct gpu_outcome *outcome);
    struct gpu_call *prev, *next;
};

/* Calls are done in order, and cannot be withdrawn. */
void monitor_call(struct gpu_call *call);

/* After a reload: the cards may have changed, and a process lists them only once. */
void monitor_renew(void);

enum monitor_need {
    NEEDED_BY_STEPS,
    NEEDED_FOR_POWER,
    NEED_END
};

void monitor_keep(enum monitor_need need, bool is_needed);
extern void (*monitor_alarm_watcher)(const struct gpu_alarm *alarm);

/* Whether the node's GPUs were found by a library, which can tell more of them. */
bool monitor_is_possible(void);
/* Why the library last failed, unless it has answered since; or NULL. */
const char *monitor_trouble(void);
