/*
 * Keeps a step from devices: by the devices controller on v1, and by a BPF program on v2. A device
 * is named "c 195:0" or "b 8:16". All others stay open. The rules end with the step's cgroup.
 */
#pragma once

#include "cgroup/step_id.h"
#include "common/err.h"
#include "common/strv.h"

/* Denies devices to whatever is in the step's cgroup, which exists. May be repeated. */
int devices_deny(struct step_id id, const struct strv *denied, struct err *err);

/*
 * For a task that is in its step's cgroup, still root and with one thread: denies it the step's
 * list, or else its own, which includes the step's. With two empty lists it does nothing.
 */
int devices_enter(struct step_id id, const struct strv *step_denied, uint32_t task,
                  const struct strv *task_denied, struct err *err);
