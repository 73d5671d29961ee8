/* spank_get_item. */
#include "stepd/host/host.h"

#include <stdarg.h>

enum item {
    JOB_UID,
    JOB_GID,
    JOB_ID,
    STEP_ID,
    NODE_COUNT,
    NODE_RANK,
    LOCAL_TASK_COUNT,
    TASK_COUNT,
    CPU_COUNT,
    ARGUMENTS,
    VARIABLES,
    TASK_INDEX,
    TASK_RANK,
    TASK_STATUS,
    TASK_PID,
    RANK_OF_PID,
    INDEX_OF_PID,
    RANK_OF_INDEX,
    INDEX_OF_RANK,
    GROUPS,
    VERSION,
    VERSION_MICRO = VERSION + 3,
    CPUS_PER_TASK,
    JOB_CORES,
    JOB_MEMORY,
    STEP_CORES,
    STEP_MEMORY,
    RESTART_COUNT,
    ARRAY_JOB,
    ARRAY_TASK,
};

#define GIVE(type, value) (*va_arg(*places, __typeof__(type) *) = (value), SPANK_OK)

static int give_of_task(uint32_t index, enum item item, va_list *places)
{
    if (index == NO_TASK || (item == TASK_STATUS && host.tasks[index].status == NO_STATUS))
        return SPANK_NOT_TASK;
    const struct hosted_task *task = &host.tasks[index];
    return GIVE(int32_t, item == TASK_INDEX    ? (int32_t)index
                         : item == TASK_RANK   ? (int32_t)host.spec.tasks[index].global_id
                         : item == TASK_STATUS ? task->status
                                               : task->pid);
}

static int translate(enum item item, va_list *places)
{
    bool is_by_pid = item == RANK_OF_PID || item == INDEX_OF_PID;
    uint32_t given = va_arg(*places, uint32_t), *result = va_arg(*places, uint32_t *);
    *result = UINT32_MAX;
    if (is_by_pid && !host.tasks_run)
        return SPANK_NOT_STARTED;
    for (uint32_t index = 0; index < host.spec.task_count; index++) {
        uint32_t rank = host.spec.tasks[index].global_id, pid = host.tasks[index].pid;
        if (given != (is_by_pid ? pid : item == RANK_OF_INDEX ? index : rank))
            continue;
        *result = item == RANK_OF_PID || item == RANK_OF_INDEX ? rank : index;
        return SPANK_OK;
    }
    return SPANK_NO_SUCH_TASK;
}

static int give_of_step(enum item item, va_list *places)
{
    static char *none[1];
    const struct step_spec *spec = &host.spec;
    const struct accepted *step = &spec->accepted.accepted;
    /* clang-format off */
    switch (item) {
    case JOB_UID:          return GIVE(uid_t, step->uid);
    case JOB_GID:          return GIVE(gid_t, step->gid);
    case JOB_ID:           return GIVE(uint32_t, step->id.job);
    case STEP_ID:          return GIVE(uint32_t, step->id.step);
    case NODE_COUNT:       return GIVE(uint32_t, spec->host.node_count);
    case NODE_RANK:        return GIVE(uint32_t, spec->placement.placement.node_rank);
    case LOCAL_TASK_COUNT: return GIVE(uint32_t, MAX(spec->task_count, 1));
    case TASK_COUNT:       return GIVE(uint32_t, spec->host.task_count);
    case CPU_COUNT:        return GIVE(uint16_t, spec->host.cpus);
    case CPUS_PER_TASK:    return GIVE(uint32_t, spec->host.cpus_per_task);
    case JOB_CORES:        return GIVE(char *, spec->host.job_cores);
    case STEP_CORES:       return GIVE(char *, spec->host.step_cores);
    case JOB_MEMORY:       return GIVE(uint64_t, spec->host.job_mib);
    case STEP_MEMORY:      return GIVE(uint64_t, spec->host.step_mib);
    case RESTART_COUNT:    return GIVE(uint32_t, spec->host.restart_count);
    case ARRAY_JOB:        return GIVE(uint32_t, step->array_job);
    case ARRAY_TASK:       return GIVE(uint32_t, step->array_task);
    case VARIABLES:        return GIVE(char **, spec->env.items ?: none);
    case ARGUMENTS:
        return (void)GIVE(int, (int)spec->argv.count), GIVE(char **, spec->argv.items ?: none);
    case GROUPS:
        return (void)GIVE(gid_t *, spec->groups.items), GIVE(int, (int)spec->groups.count);
    default:               return SPANK_BAD_ARGUMENT;
    }
    /* clang-format on */
}

static int give(const struct visit *visit, enum item item, va_list *places)
{
    if (item >= VERSION && item <= VERSION_MICRO)
        return GIVE(char *, visit->plugin->version_texts[item - VERSION]);
    if (host.context == CONTEXT_DAEMON || (host.context == CONTEXT_JOB_SCRIPT && item > JOB_ID))
        return SPANK_NOT_AVAILABLE;
    if (item >= TASK_INDEX && item <= TASK_PID)
        return give_of_task(visit->task, item, places);
    if (item >= RANK_OF_PID && item <= INDEX_OF_RANK)
        return translate(item, places);
    return give_of_step(item, places);
}

int spank_get_item(const struct visit *visit, int item, ...)
{
    va_list places;
    va_start(places, item);
    int error = visit ? give(visit, item, &places) : SPANK_BAD_ARGUMENT;
    va_end(places);
    return error;
}
