#include "slurmd/steps/figures.h"

#include "slurmd/controller/tres.h"
#include "slurmd/node.h"

/*
 * The cgroup counts the node's tasks together, so each gets an even share of what sampling has not
 * shared out. A task's own ru_maxrss counts if it is larger: it sees a peak between two samples.
 */
struct acct_figures figures_so_far(const struct facts *facts, const struct cgroup_usage *usage)
{
    struct acct_figures figures = { usage->user_us, usage->system_us };
    uint32_t count = MAX(facts->accepted.task_count, 1), rank = facts->placement.node_rank;
    uint64_t sampled = MAX(facts->peak_resident, usage->resident) / count;
    bool is_shared_out = false;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        is_shared_out |= facts->tasks[i].sampled_peak != 0;
    for (uint32_t i = 0; i < count; i++) {
        struct task_facts task =
            facts->accepted.task_count ? facts->tasks[i] : (struct task_facts){ .global_id = rank };
        uint64_t millis = (usage->user_us + usage->system_us) / 1000 / count;
        acct_add_task(&figures, ACCT_CPU_MILLIS, millis, rank, task.global_id);
        acct_add_task(&figures, ACCT_RSS_BYTES,
                      MAX(task.end.max_rss, is_shared_out ? task.sampled_peak : sampled), rank,
                      task.global_id);
        acct_add_task(&figures, ACCT_MAJOR_FAULTS, usage->major_faults / count, rank,
                      task.global_id);
    }
    return figures;
}

struct acct_figures figures_of_result(const struct facts *facts)
{
    const struct result *result = &facts->result;
    return figures_so_far(facts, &(struct cgroup_usage){ .user_us = result->user_us,
                                                         .system_us = result->system_us,
                                                         .major_faults = result->major_faults });
}

struct acct *figures_for_controller(const struct acct_figures *figures)
{
    return node.conf->accounting ? acct_from_figures(figures, tres_known()) : NULL;
}

_Static_assert(COUNT_OF(((struct ranks_done *)0)->spreads) == ACCT_MEASURES, "a spread for each");

void figures_store(const struct acct_figures *figures, struct ranks_done *done)
{
    done->user_us = figures->user_micros;
    done->system_us = figures->system_micros;
    for (size_t i = 0; i < ACCT_MEASURES; i++) {
        const struct acct_spread *of = &figures->of[i];
        done->spreads[i] =
            (struct spread){ of->known,    of->max,      of->min,      of->total,
                             of->max_node, of->max_task, of->min_node, of->min_task };
    }
}

struct acct_figures figures_load(const struct ranks_done *done)
{
    struct acct_figures figures = { done->user_us, done->system_us };
    for (size_t i = 0; i < ACCT_MEASURES; i++) {
        const struct spread *of = &done->spreads[i];
        figures.of[i] =
            (struct acct_spread){ of->known,    of->max,      of->min,      of->total,
                                  of->max_node, of->max_task, of->min_node, of->min_task };
    }
    return figures;
}
