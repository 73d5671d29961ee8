/* The daemon does the killing, not memory.oom.group, so that it works on cgroup v1 too. */
#include "slurmd/steps/oom_kill_step.h"

#include "common/log.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/report.h"

#include <signal.h>

/* It is not sent again: by then the step's number might be that of a later run's. */
static void on_answer(UNUSED void *context, struct answer *answer)
{
    if (!answer)
        log_error("a step that ran out of memory here may run on elsewhere");
}

void oom_kill_step_advance(struct step *step)
{
    const struct facts *facts = &step->facts;
    if (!facts->accepted.oom_kill_step || !facts->oom_kills || step->killed_for_oom)
        return;
    step->killed_for_oom = true;
    step_stop(step, STOP_CANCEL, FORCE_KILL);
    if (facts->placement.node_count > 1 && !facts->delivered_us && !report_is_unwanted(step) &&
        !job_revokes_step(step->job, step))
        controller_call(MSG_CANCEL_STEP,
                        &(struct msg_cancel_step){ step_slurm_id(step), SIGKILL, KILL_FOR_OOM },
                        on_answer, NULL);
}
