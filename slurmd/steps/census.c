#include "slurmd/steps/census.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "stepd/shared/task_usage.h"

static const ssize_t MAX_PROCESSES = 4096; /* of a task, so that no job can keep the worker */
static const double STUCK_SECONDS = 1;

struct census {
    struct work_item item;
    struct step_id id;
    bool with_address_space;
    census_callback *done;
    void *context;
    uint32_t task_count;
    struct task_usage tasks[];
};

/* A process's traffic includes that of the children that it has reaped. */
static void count_task(struct census *census, uint32_t task)
{
    struct err unknown;
    AUTO_FREE pid_t *pids = NULL;
    struct task_usage *sum = &census->tasks[task];
    ssize_t count = cgroup_task_members(census->id, census->task_count > 1 ? task : WHOLE_STEP,
                                        &pids, &unknown);
    for (ssize_t i = 0; i < MIN(count, MAX_PROCESSES); i++) {
        struct traffic traffic;
        uint64_t size;
        if (process_traffic(pids[i], &traffic) == 0) {
            sum->read += traffic.read;
            sum->written += traffic.written;
            sum->known |= TASK_TRAFFIC_KNOWN;
        }
        if (census->with_address_space && process_address_space(pids[i], &size) == 0)
            sum->virtual += size;
    }
}

static void count_tasks(struct work_item *item)
{
    struct census *census = CONTAINER_OF(item, struct census, item);
    for (uint32_t i = 0; i < census->task_count; i++)
        count_task(census, i);
}

static void on_counted(struct work_item *item)
{
    AUTO_FREE struct census *census = CONTAINER_OF(item, struct census, item);
    struct step *step = step_find(census->id);
    if (step && step->census == census) {
        step->census = NULL;
        for (uint32_t i = 0; i < census->task_count; i++)
            task_usage_raise(&step->facts.tasks[i].sampled, census->tasks[i]);
    }
    if (census->done)
        census->done(census->context);
}

bool census_start(struct step *step, census_callback *done, void *context)
{
    if (step->census || worker_status(WORKER_CENSUS).busy_seconds > STUCK_SECONDS)
        return false;
    uint32_t count = step->facts.accepted.task_count;
    struct census *census = xcalloc(1, sizeof *census + count * sizeof *census->tasks);
    *census = (struct census){ .id = step->id,
                               .with_address_space = node.conf->accounts_by_process,
                               .done = done,
                               .context = context,
                               .task_count = count };
    step->census = census;
    worker_run(WORKER_CENSUS, &census->item, count_tasks, on_counted);
    return true;
}
