#include "slurmd/jobs/array_ids.h"

#include "common/alloc.h"
#include "slurmd/jobs/job.h"

static void on_job_read(void *context, struct answer *answer)
{
    AUTO_FREE uint32_t *id = context;
    struct job *job = job_find(*id);
    const struct msg_job_info_reply *info =
        answer && answer->type == MSG_JOB_INFO_REPLY ? answer->body : NULL;
    if (!job)
        return;
    job->array = (struct array_ids){ info ? ARRAY_KNOWN : ARRAY_UNANSWERED, .task = NOT_IN_ARRAY };
    if (info && info->record_count && info->job == job->id)
        job->array = (struct array_ids){ ARRAY_KNOWN, info->array_job, info->array_task };
    job_poke(job);
}

static void find_out(struct job *job)
{
    for (const struct step *step = job->steps; step; step = step->next)
        if (step->id.step == STEP_BATCH && !step_is_past(step)) {
            const struct accepted *script = &step->facts.accepted;
            job->array = (struct array_ids){ ARRAY_KNOWN, script->array_job, script->array_task };
            return;
        }
    job->array.state = ARRAY_ASKED;
    controller_call(&(struct controller_question){ MSG_JOB_INFO, &(struct msg_job_info){ job->id },
                                                   on_job_read,
                                                   xmemdup(&job->id, sizeof job->id) });
}

bool array_ids_are_settled(struct step *step)
{
    const struct accepted *claim = &step->facts.accepted;
    const struct array_ids *truth = &step->job->array;
    if (step->id.step == STEP_BATCH || claim->array_task == NOT_IN_ARRAY)
        return true;
    if (truth->state == ARRAY_UNKNOWN)
        find_out(step->job);
    bool is_known = truth->state != ARRAY_ASKED;
    bool is_true = is_known && claim->array_job == truth->job && claim->array_task == truth->task;
    if (is_true || (!is_known && !step->facts.stop_us && !step->facts.failure))
        return is_true;
    step_reach(step, MILESTONE_ARRAY_IDS_DROPPED);
    return true;
}
