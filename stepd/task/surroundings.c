/* The stages for a private namespace, for plugins and for a container. */
#include "stepd/task/stages.h"

/* As under stock, a job's output in /tmp outlasts its private /tmp. */
int task_open_files_outside(struct task *task, struct err *err)
{
    const struct namespace_spec *namespace = &task->spec->namespace;
    return namespace->pin && !namespace->wraps_steps ? task_open_files_early(task, err) : 0;
}

int task_enter_namespace(struct task *task, struct err *err)
{
    AUTO_NAMESPACE struct job_namespace namespace = NO_NAMESPACE;
    if (task->host) /* which may be inside, where the pin is out of sight */
    namespace = task->host->namespace;
    else if (namespace_open(&namespace, task->spec->namespace.pin, err) < 0) return -1;
    return namespace_enter(&namespace, err);
}

int task_enter_namespace_of_files(struct task *task, struct err *err)
{
    return task->spec->namespace.wraps_steps ? task_enter_namespace(task, err) : 0;
}

/* A plugin may change the task's root. */
int task_open_files_for_plugins(struct task *task, struct err *err)
{
    return task->host ? task_open_files_early(task, err) : 0;
}

int task_call_plugins_as_root(struct task *task, UNUSED struct err *err)
{
    if (task->host)
        task->host->call_as_root(task);
    return 0;
}

/* Carries out a failure that the host has kept until the task is on record. */
int task_meet_doom(struct task *task, struct err *err)
{
    return task->doom ? err_set(err, 0, "%s", task->doom->text) : 0;
}

int task_call_plugins(struct task *task, struct err *err)
{
    return task->host ? task->host->call_as_user(task, err) : 0;
}

int task_enter_container(struct task *task, struct err *err)
{
    return task->spec->container.bundle ? task->host->exec_container(task, err) : 0;
}
