#include "stepd/shared/gpu_facts.h"

#include "common/alloc.h"

#include <string.h>

bool facts_add_gpu_held(struct facts *facts, const struct record *record)
{
    if (record->gpu_held.gpu != facts->gpu_count || facts->gpu_count == MAX_GPUS_PER_STEP)
        return false;
    facts->gpus = xreallocarray(facts->gpus, facts->gpu_count + 1, sizeof *facts->gpus);
    facts->gpus[facts->gpu_count++] = (struct gpu_facts){ record->gpu_held };
    return true;
}

static bool raise_use(struct gpu_use *known, const struct gpu_use *other)
{
    struct gpu_use before = *known;
    known->samples = MAX(known->samples, other->samples);
    known->load_samples = MAX(known->load_samples, other->load_samples);
    known->peak = MAX(known->peak, other->peak);
    known->percent_sum = MAX(known->percent_sum, other->percent_sum);
    return memcmp(&before, known, sizeof before) != 0;
}

bool facts_add_gpu_use(struct facts *facts, const struct record *record)
{
    const struct gpu_use *use = &record->gpu_use;
    if (use->gpu >= facts->gpu_count)
        return false;
    raise_use(&facts->gpus[use->gpu].sampled, use);
    return raise_use(&facts->gpus[use->gpu].stored, use);
}

bool task_gpu_raise(struct task_gpu *known, const struct task_gpu *other)
{
    struct task_gpu before = *known;
    known->known |= other->known;
    known->memory = MAX(known->memory, other->memory);
    known->percent = MAX(known->percent, other->percent);
    return memcmp(&before, known, sizeof before) != 0;
}

bool facts_add_task_gpu(struct facts *facts, const struct record *record)
{
    const struct task_gpu *use = &record->task_gpu;
    if (use->task >= facts->accepted.task_count)
        return false;
    task_gpu_raise(&facts->tasks[use->task].gpu_sampled, use);
    return task_gpu_raise(&facts->tasks[use->task].gpu_stored, use);
}

/* A faulty program can raise the same error without end. */
bool facts_add_gpu_error(struct facts *facts, const struct record *record)
{
    const struct gpu_error *error = &record->gpu_error;
    if (error->gpu >= facts->gpu_count || facts->gpu_error_count == MAX_GPU_ERRORS)
        return false;
    for (uint32_t i = 0; i < facts->gpu_error_count; i++)
        if (facts->gpu_errors[i].gpu == error->gpu && facts->gpu_errors[i].xid == error->xid)
            return false;
    facts->gpu_errors = xreallocarray(facts->gpu_errors, facts->gpu_error_count + 1, sizeof *error);
    facts->gpu_errors[facts->gpu_error_count++] = *error;
    return true;
}
