/* The stages of a launch that have files of their own. task.c has the order. */
#pragma once

#include "stepd/task/task.h"

static inline struct task_spec *task_spec_of(const struct task *task)
{
    return &task->spec->tasks[task->index];
}

/* Failure is no matter: without a shepherd, a task that has passed the gate goes on alone. */
void task_report(const struct task *task, struct task_report report, int fd);
/* A line in the task's stderr. */
void task_complain(const char *format, ...) PRINTF(1);

/* files.c */
/* Closes all but stdio, the gate and the socket for reports. */
int task_close_descriptors(struct task *task, struct err *err);
/* The same, once stdio is that of `task->stdio`, or /dev/null. */
int task_take_descriptors(struct task *task, struct err *err);
int task_open_files(struct task *task, struct err *err);
/* The same for a task that is still root. */
int task_open_files_early(struct task *task, struct err *err);
int task_append_to_stderr(struct task *task, struct err *err);

/* surroundings.c: each does nothing where the site has not asked for it. */
int task_open_files_outside(struct task *task, struct err *err);
int task_enter_namespace(struct task *task, struct err *err);
int task_enter_namespace_of_files(struct task *task, struct err *err);
int task_open_files_for_plugins(struct task *task, struct err *err);
int task_call_plugins_as_root(struct task *task, struct err *err);
int task_meet_doom(struct task *task, struct err *err);
int task_call_plugins(struct task *task, struct err *err);
int task_enter_container(struct task *task, struct err *err);

/* environment.c */
int task_complete_environment(struct task *task, struct err *err);
int task_join_mpi(struct task *task, struct err *err);
int task_make_tmpdir(struct task *task, struct err *err);

/* login.c */
int task_load_login_environment(struct task *task, struct err *err);

/* scripts.c */
int task_call_prologs(struct task *task, struct err *err);
int task_call_epilogs(struct task *task, struct err *err);

/* binding.c */
int task_bind(struct task *task, struct err *err);

/* limits.c */
int task_allow_cores(struct task *task, struct err *err);
int task_set_limits(struct task *task, struct err *err);

/* exec.c; these return only on failure */
int task_exec(struct task *task, struct err *err);
int task_exec_plain(struct task *task, struct err *err);
