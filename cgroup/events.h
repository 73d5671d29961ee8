/* Waiting on a step's cgroup from an event loop. */
#pragma once

#include "cgroup/step_id.h"
#include "common/err.h"

#include <ev.h>

typedef void cgroup_callback(void *context);

/*
 * Calls `cue` whenever the OOM counter may have risen. The kernel can give its cue before the kill,
 * and the witness learns of a victim after it, so each cue is repeated a few times, ever later.
 * A step without memory trouble causes no wake-up. v1 gives no cue for a machine-wide OOM, so read
 * the counter when a task ends too.
 */
struct oom_watch *oom_watch_start(struct ev_loop *loop, struct step_id id, cgroup_callback *cue,
                                  void *context, struct err *err);
/* Accepts NULL, and may be called from the callback. */
void oom_watch_free(struct oom_watch *watch);

/* Calls `cue` when the step's job is held to a memory limit, at most once a second. */
struct limit_watch *limit_watch_start(struct ev_loop *loop, struct step_id id, cgroup_callback *cue,
                                      void *context, struct err *err);
/* Accepts NULL, and may be called from the callback. */
void limit_watch_free(struct limit_watch *watch);

/*
 * Kills every process of the step, however fast they fork, and calls `empty` once none is left or
 * the cgroup is gone. It calls from the loop, never before it has returned, and again, ever later,
 * until it is freed.
 */
struct cgroup_purge *cgroup_purge_start(struct ev_loop *loop, struct step_id id,
                                        cgroup_callback *empty, void *context);
/* Accepts NULL, and may be called from the callback. */
void cgroup_purge_free(struct cgroup_purge *purge);
