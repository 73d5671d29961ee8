#include "stepd/shared/record_upgrade.h"

#include "cgroup/cgroup.h"

/* It gave a step that has no lower limit of its own the job's. */
static void upgrade_accepted(struct accepted *accepted)
{
    if (accepted->job_memory && accepted->step_memory >= accepted->job_memory)
        accepted->step_memory = 0;
}

/* It wrote 0 for a figure that it had not measured. */
static void upgrade_result(struct result *result)
{
    result->measured = (result->peak ? MEASURED_PEAK : 0) |
                       (result->stalled_us ? MEASURED_STALL : 0) |
                       (result->user_us || result->system_us ? MEASURED_CPU : 0);
}

/* Its payloads end before the fields named here. */
void record_upgrade(struct record *record)
{
    if (record->type == RECORD_ACCEPTED && record->size <= offsetof(struct accepted, job_cpus))
        upgrade_accepted(&record->accepted);
    else if (record->type == RECORD_RESULT && record->size <= offsetof(struct result, measured))
        upgrade_result(&record->result);
}
