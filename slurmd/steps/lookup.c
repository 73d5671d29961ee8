#include "slurmd/steps/lookup.h"

void lookup_start(struct slurm_step id, controller_answered *answered, void *context)
{
    controller_call(MSG_STEP_INFO, &(struct msg_step_query){ id }, answered, context);
}

enum lookup lookup_result(const struct answer *answer, uint32_t job, int64_t credential_time)
{
    const struct msg_step_info_reply *steps = answer->body;
    /* The job whose id is also its array's comes with the steps of the whole array. */
    for (uint32_t i = 0; answer->type == MSG_STEP_INFO_REPLY && i < steps->count; i++)
        if (steps->items[i].id.job == job)
            return credential_time && steps->items[i].started > credential_time ? LOOKUP_LATER_STEP
                                                                                : LOOKUP_SAME_STEP;
    return LOOKUP_NO_STEP;
}
