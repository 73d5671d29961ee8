#include "slurmd/diag/query.h"

#include "common/alloc.h"

#include <string.h>

bool query_parse(const char *text, struct query *query)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *step = copy;
    char *task = strsep(&step, ".");
    const char *job = strsep(&task, "_");
    uint64_t job_id, task_id = NOT_IN_ARRAY;
    if (!text_to_number(job, UINT32_MAX, &job_id) ||
        (task && !text_to_number(task, NOT_IN_ARRAY - 1, &task_id)))
        return false;
    *query = (struct query){ job_id, task_id, .one_step = step };
    return !step || step_label_parse(step, &query->step);
}

bool query_may_match(const struct query *query, struct step_id id)
{
    return (query->array_task != NOT_IN_ARRAY || id.job == query->job) &&
           (!query->one_step || id.step == query->step);
}

bool query_matches(const struct query *query, const struct accepted *accepted)
{
    return query_may_match(query, accepted->id) &&
           (query->array_task == NOT_IN_ARRAY ||
            (accepted->array_job == query->job && accepted->array_task == query->array_task));
}
