#include "slurmd/controller/accounting.h"

#include "slurmd/conf/node.h"
#include "slurmd/controller/tres.h"
#include "stepd/shared/task_usage.h"

/* A step's only task has all of the step's figures. One with no cgroup of its own has an even
 * share. */
static struct task_usage usage_of_task(const struct facts *facts, uint32_t task,
                                       const struct cgroup_usage *step)
{
    uint32_t count = MAX(facts->accepted.task_count, 1);
    struct task_usage usage = { 0 };
    if (facts->accepted.task_count)
        usage = task_usage_so_far(facts, task);
    if (count == 1 || !(usage.known & TASK_CGROUP_KNOWN))
        task_usage_raise(&usage, (struct task_usage){
                                     .cpu_us = (step->user_us + step->system_us) / count,
                                     .resident = MAX(facts->peak_resident, step->resident) / count,
                                     .peak = step->peak / count,
                                     .major_faults = step->major_faults / count,
                                 });
    return usage;
}

static void add_gpu_use(struct acct_figures *figures, const struct task_gpu *use, uint32_t rank,
                        uint32_t id)
{
    if (use->known & GPU_MEMORY_KNOWN)
        acct_add_task(figures, ACCT_GPU_BYTES, use->memory, rank, id);
    if (use->known & GPU_LOAD_KNOWN)
        acct_add_task(figures, ACCT_GPU_PERCENT, use->percent, rank, id);
}

/* The node's first task bears it all, and the total of watts is their mean, as in stock. */
static void add_energy(struct acct_figures *figures, const struct facts *facts)
{
    uint32_t rank = facts->placement.node_rank;
    uint32_t id = facts->accepted.task_count ? facts->tasks[0].global_id : rank;
    figures->lacks_energy = facts->energy.stage == ENERGY_UNKNOWN;
    if (!facts_know_energy(facts))
        return;
    acct_add_task(figures, ACCT_JOULES, facts->energy.joules, rank, id);
    acct_add_task(figures, ACCT_WATTS, MAX(facts->energy.peak_watts, facts->energy.mean_watts),
                  rank, id);
    figures->of[ACCT_WATTS].total = facts->energy.mean_watts;
}

struct acct_figures accounting_so_far(const struct facts *facts, const struct cgroup_usage *usage)
{
    struct acct_figures figures = { usage->user_us, usage->system_us };
    uint32_t rank = facts->placement.node_rank;
    for (uint32_t i = 0; i < MAX(facts->accepted.task_count, 1); i++) {
        struct task_usage own = usage_of_task(facts, i, usage);
        uint32_t id = facts->accepted.task_count ? facts->tasks[i].global_id : rank;
        uint64_t virtual = MAX(own.virtual, MAX(own.peak, own.resident));
        acct_add_task(&figures, ACCT_CPU_MILLIS, own.cpu_us / 1000, rank, id);
        acct_add_task(&figures, ACCT_RSS_BYTES, own.resident, rank, id);
        acct_add_task(&figures, ACCT_VIRTUAL_BYTES, virtual, rank, id);
        acct_add_task(&figures, ACCT_MAJOR_FAULTS, own.major_faults, rank, id);
        if (own.known & TASK_TRAFFIC_KNOWN) {
            acct_add_task(&figures, ACCT_READ_BYTES, own.read, rank, id);
            acct_add_task(&figures, ACCT_WRITTEN_BYTES, own.written, rank, id);
        }
        if (facts->accepted.task_count)
            add_gpu_use(&figures, &facts->tasks[i].gpu_sampled, rank, id);
    }
    add_energy(&figures, facts);
    return figures;
}

struct acct_figures accounting_of_result(const struct facts *facts)
{
    const struct result *result = &facts->result;
    return accounting_so_far(facts, &(struct cgroup_usage){ .resident = result->peak_resident,
                                                            .peak = result->peak,
                                                            .user_us = result->user_us,
                                                            .system_us = result->system_us,
                                                            .major_faults = result->major_faults });
}

struct acct *accounting_for_controller(const struct acct_figures *figures)
{
    return node.conf->accounting ? acct_from_figures(figures, tres_known()) : NULL;
}

_Static_assert(COUNT_OF(((struct ranks_done *)0)->spreads) == ACCT_MEASURES, "a spread for each");

void accounting_store(const struct acct_figures *figures, struct ranks_done *done)
{
    done->user_us = figures->user_micros;
    done->system_us = figures->system_micros;
    done->lacks_energy = figures->lacks_energy;
    for (size_t i = 0; i < ACCT_MEASURES; i++) {
        const struct acct_spread *of = &figures->of[i];
        done->spreads[i] =
            (struct spread){ of->known,    of->max,      of->min,      of->total,
                             of->max_node, of->max_task, of->min_node, of->min_task };
    }
}

struct acct_figures accounting_load(const struct ranks_done *done)
{
    struct acct_figures figures = { done->user_us, done->system_us,
                                    .lacks_energy = done->lacks_energy };
    for (size_t i = 0; i < ACCT_MEASURES; i++) {
        const struct spread *of = &done->spreads[i];
        figures.of[i] =
            (struct acct_spread){ of->known,    of->max,      of->min,      of->total,
                                  of->max_node, of->max_task, of->min_node, of->min_task };
    }
    return figures;
}

struct msg_step_complete accounting_message(struct slurm_step id, const struct step_end *end)
{
    struct acct_figures figures = accounting_load(&end->ranks);
    return (struct msg_step_complete){ id, end->ranks.first, end->ranks.last, end->ranks.status,
                                       end->has_figures ? accounting_for_controller(&figures)
                                                        : NULL };
}
