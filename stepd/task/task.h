/* A task's way from fork to exec. All of this runs in the child. */
#pragma once

#include "stepd/shared/namespace.h"
#include "stepd/shared/spec.h"

enum task_report_kind {
    TASK_READY, /* at the gate */
    TASK_FAILED,
    TASK_FILE, /* with a descriptor: stderr, for notices, or a file that gets labels */
};

/* What a child tells its shepherd, on a socket that closes at exec. */
struct task_report {
    enum task_report_kind kind;
    uint32_t task;
    int stream; /* of TASK_FILE */
    struct launch_failed failure;
};

struct task;

/* What a task does besides, if a host has forked it. */
struct task_host {
    void (*close_own_descriptors)(void);
    void (*call_as_root)(struct task *task);
    int (*call_as_user)(struct task *task, struct err *err);
    int (*exec_container)(struct task *task, struct err *err);
    struct job_namespace namespace;
};

struct task {
    struct step_spec *spec;
    uint32_t index;
    int gate;      /* gives one byte once the task is on record, or EOF if it is not to run */
    int reports;   /* for struct task_report */
    int stdio[3];  /* from the relay; -1 where the task opens a file instead */
    int exit_code; /* for a stage that fails to set, if not 1 */
    const struct task_host *host;
    const struct err *doom; /* why it is to fail, once it is on record; or NULL */
    bool has_files;
};

__attribute__((noreturn)) void task_run(struct task *task);

/* For an adopter: opens the task's stderr again, as the user, and reports it. */
__attribute__((noreturn)) void task_reopen_stderr(struct task *task);

/* Runs the task's epilogs, in the step's cgroup and as the user. */
__attribute__((noreturn)) void task_run_epilogs(struct task *task);

/* Whether the relay writes this file, to put labels in. */
bool task_file_is_labelled(const struct step_spec *spec, const char *path);
