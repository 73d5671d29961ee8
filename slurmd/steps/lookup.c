#include "slurmd/steps/lookup.h"

void lookup_start(struct slurm_step id, controller_answered *answered, void *context)
{
    controller_call(MSG_STEP_INFO, &(struct msg_step_query){ id }, answered, context);
}

enum lookup lookup_result(const struct answer *answer, int64_t credential_time)
{
    const struct msg_step_info_reply *step = answer->body;
    if (answer->type != MSG_STEP_INFO_REPLY || !step->record_count)
        return LOOKUP_NO_STEP;
    return credential_time && step->started > credential_time ? LOOKUP_LATER_STEP
                                                              : LOOKUP_SAME_STEP;
}
