/* What a step and its tasks have used, as far as that is read alike on v1 and v2. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "common/alloc.h"

static int spell_gone(struct err *err)
{
    if (cgroupfs_is_gone(err))
        err->code = ENOENT;
    return -1;
}

struct tally {
    cgroup_counter *read;
    uint64_t sum;
    int found; /* of the last cgroup visited, which is the topmost */
};

static int add_count(const char *cgroup, void *context, struct err *err)
{
    struct tally *tally = context;
    uint64_t count = 0;
    tally->found = tally->read(cgroup, &count, err);
    tally->sum += count;
    return tally->found;
}

/* Over the cgroup and all beneath it. */
static int add_up(struct step_id id, uint32_t task, cgroup_counter *read, uint64_t *sum,
                  struct err *err)
{
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    struct tally tally = { read };
    int result = cgroupfs_walk(cgroup, add_count, &tally, err);
    *sum = tally.sum;
    return tally.found && result == 0 ? 0 : spell_gone(err);
}

/* v2 also counts for cgroups that have been removed, unless it is mounted with memory_localevents.
 */
int cgroup_read_oom_kills(struct step_id id, uint32_t task, uint64_t *kills, struct err *err)
{
    uint64_t with_removed = 0;
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    if (add_up(id, task, cgroup_tree.backend->read_oom_kills, kills, err) < 0 ||
        (cgroup_tree_version() == 2 &&
         cgroupfs_number(cgroup, "memory.events", "oom_kill", &with_removed, err) < 0))
        return -1;
    *kills = MAX(*kills, with_removed);
    return 0;
}

int cgroup_sample(struct step_id id, uint32_t task, struct cgroup_usage *usage, struct err *err)
{
    if (cgroup_tree.backend->read_memory(id, task, usage, err) < 0)
        return spell_gone(err);
    cgroup_tree.backend->read_totals(id, task, usage);
    return 0;
}

static uint64_t job_peak(struct step_id id)
{
    struct err unknown;
    uint64_t peak = 0;
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    return cgroupfs_number(job, cgroup_tree.backend->peak_file, NULL, &peak, &unknown) > 0 ? peak
                                                                                           : 0;
}

int cgroup_read_usage(struct step_id id, struct cgroup_usage *usage, struct err *err)
{
    cgroup_counter *hits = cgroup_tree.backend->read_limit_hits;
    if (cgroup_sample(id, WHOLE_STEP, usage, err) < 0 ||
        add_up(id, WHOLE_STEP, hits, &usage->step_limit_hits, err) < 0 ||
        cgroup_job_limit_hits(id, &usage->job_limit_hits, err) < 0)
        return -1;
    usage->job_peak = job_peak(id);
    return cgroup_read_oom_kills(id, WHOLE_STEP, &usage->oom_kills, err);
}

int cgroup_job_limit_hits(struct step_id id, uint64_t *hits, struct err *err)
{
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    return cgroup_tree.backend->read_limit_hits(job, hits, err) < 0 ? -1 : 0;
}

/*
 * memory.stat can be 2 seconds old if the cgroups beneath have just been read. The sum that the
 * limit is held against is never old. Both are off by what each CPU has in hand.
 */
bool cgroup_fill_adds_up(const struct cgroup_fill *fill, uint64_t before, uint64_t after)
{
    uint64_t sum = fill->anonymous + fill->shared + fill->cache + fill->kernel;
    uint64_t slack = 4 * MIB + MAX(before, after) / 32;
    return sum + slack >= MIN(before, after) && sum <= MAX(before, after) + slack;
}

int cgroup_read_fill(struct step_id id, uint32_t task, struct cgroup_fill *fill, struct err *err)
{
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    const char *sum_file = cgroup_tree.backend->sum_file;
    uint64_t before, after;
    if (cgroupfs_number(cgroup, sum_file, NULL, &before, err) <= 0)
        return spell_gone(err);
    AUTO_FREE char *stat = cgroupfs_read(cgroup, "memory.stat", err);
    if (!stat)
        return spell_gone(err);
    *fill = cgroup_tree.backend->read_fill(cgroup, stat);
    fill->cache -= MIN(fill->cache, fill->shared); /* the kernel counts that among the files */
    if (cgroupfs_number(cgroup, sum_file, NULL, &after, err) <= 0)
        return spell_gone(err);
    return cgroup_fill_adds_up(fill, before, after) ? 0 : err_set(err, EAGAIN, "memory.stat");
}
