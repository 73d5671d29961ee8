/* Finds out what became of a step's tasks when their parent, the first shepherd, is gone. */
#pragma once

#include "slurmd/jobs/step.h"

/*
 * The daemon is a subreaper, so a dead shepherd's tasks become its children. It reaps every child
 * from here on.
 */
void collect_start(void);
/* Reaps those that have ended, and records the end of each that is a task. */
void collect_children(void);

/* Call when a task's start was recorded, and when the step is no longer watched. */
void collect_expect(struct step *step, uint32_t task);
void collect_forget(struct step *step);

/* Puts on record the tasks whose start is not: as the witness or the cgroup has them, or as lost.
 */
int collect_starts(struct step *step, struct err *err);
/* Records the end of each task that is gone: as the daemon or the witness saw it, or as lost. */
void collect_ends(struct step *step);
/* Of the tasks whose end a debugger keeps from their shepherd. */
void collect_held_ends(struct step *step);
