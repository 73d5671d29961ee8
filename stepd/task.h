/* A task's way from fork to exec. All of this runs in the child. */
#pragma once

#include "stepd/spec.h"

/* What a child tells its shepherd, on a socket that closes at exec. */
struct task_report {
    uint32_t task;
    struct launch_failed failure; /* with no fault, the report carries the task's stderr instead */
};

struct task {
    struct step_spec *spec;
    uint32_t index;
    int gate;    /* gives one byte once the task is on record, or EOF if the shepherd died first */
    int reports; /* for struct task_report */
};

__attribute__((noreturn)) void task_run(struct task *task);

/* For an adopter: opens the task's stderr again, as the user, and reports it. */
__attribute__((noreturn)) void task_reopen_stderr(struct task *task);

/* A line of warning in the task's stderr. */
void task_complain(const char *format, ...) PRINTF(1);
