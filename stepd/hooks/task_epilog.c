/* `--hook task-epilog STEP-DESCRIPTION TASK`. The daemon takes the hook's end for the epilog's. */
#include "stepd/hooks/kinds.h"

#include "cgroup/cgroup.h"
#include "stepd/task/task.h"

#include <sys/wait.h>

int hook_task_epilog(char **arguments, struct err *err)
{
    static struct step_spec spec;
    uint64_t index;
    if (spec_read(&spec, arguments[0], err) < 0 || cgroup_tree_open(spec.run_dir, err) < 0)
        return -1;
    if (!text_to_number(arguments[1], UINT32_MAX, &index) || index >= spec.task_count)
        return err_set(err, 0, "the step has no task %s", arguments[1]);
    pid_t pid = cgroup_fork(spec.accepted.accepted.id, err);
    if (pid == 0)
        task_run_epilogs(&(struct task){ &spec, index, -1, -1, { -1, -1, -1 } });
    return pid < 0 || waitpid(pid, NULL, 0) < 0 ? -1 : 0;
}
