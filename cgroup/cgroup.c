/* The life of a step's cgroup, as far as it is the same on v1 and v2. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "common/alloc.h"

#include <string.h>

int cgroup_enter_shepherds(struct err *err)
{
    return cgroup_tree.backend->enter_shepherds(err);
}

bool cgroup_has_cpuset(void)
{
    if (cgroup_version() == 1)
        return cgroup_tree.home[CPUSET];
    struct err gone;
    AUTO_FREE char *offered = cgroupfs_read(cgroup_tree.home[MEMORY], "cgroup.controllers", &gone);
    return offered && cgroupfs_lists(offered, "cpuset");
}

/* Makes memory the tighter limit, and drops a soft limit that could never be passed. */
static struct cgroup_limits consistent(struct cgroup_limits limits)
{
    if (limits.memory_and_swap && (!limits.memory || limits.memory > limits.memory_and_swap))
        limits.memory = limits.memory_and_swap;
    if (limits.memory && limits.memory_soft >= limits.memory)
        limits.memory_soft = 0;
    return limits;
}

int cgroup_create(struct step_id id, const struct cgroup_limits *job,
                  const struct cgroup_limits *step, struct err *err)
{
    struct cgroup_limits outer = consistent(*job), inner = consistent(*step);
    /* Until the step's cgroup is in it, the job's looks unused, and another process may remove it.
     */
    for (int tries = 0; tries < 5; tries++) {
        if (cgroup_tree.backend->create(id, &outer, &inner, err) == 0)
            return 0;
        if (err->code != ENOENT && err->code != ENODEV)
            break;
    }
    return -1;
}

static int remove_folder(const char *cgroup, struct err *err)
{
    if (rmdir(cgroup) < 0 && errno != ENOENT)
        return err_set(err, errno, "remove cgroup %s", cgroup);
    return 0;
}

static void remove_if_empty(const char *cgroup, UNUSED void *context)
{
    rmdir(cgroup);
}

/* Cgroups that the job made stay while it has a process: on v1 their OOM counts go with them. */
static int remove_step_folder(enum controller controller, struct step_id id, struct err *err)
{
    AUTO_FREE char *step = tree_step_path(controller, id);
    if (remove_folder(step, err) == 0)
        return 0;
    AUTO_FREE pid_t *pids = NULL;
    if (cgroup_members(id, &pids) > 0)
        return -1;
    cgroupfs_walk(step, remove_if_empty, NULL);
    return remove_folder(step, err);
}

/* Memory goes last, so that a half-removed step is still listed and still has its counters. */
int cgroup_remove(struct step_id id, struct err *err)
{
    for (int each = N_CONTROLLERS - 1; each >= 0; each--)
        if (tree_has_own_hierarchy(each) && remove_step_folder(each, id, err) < 0)
            return -1;
    return 0;
}

int cgroup_remove_job(struct step_id id, struct err *err)
{
    AUTO_FREE char *last_to_go = tree_job_path(MEMORY, id);
    if (access(last_to_go, F_OK) < 0 && errno == ENOENT)
        return 0;
    for (int each = N_CONTROLLERS - 1; each >= 0; each--) {
        AUTO_FREE char *job = tree_has_own_hierarchy(each) ? tree_job_path(each, id) : NULL;
        if (job && remove_folder(job, err) < 0)
            return -1;
    }
    return 0;
}

struct listing {
    struct step_id *ids;
    size_t count;
};

static void list_steps(struct step_id id, struct listing *listing)
{
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    AUTO_CLOSEDIR DIR *folder = opendir(job);
    size_t before = listing->count;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_starts_with(entry->d_name, "step_") &&
            step_label_parse(entry->d_name + strlen("step_"), &id.step)) {
            listing->ids = xreallocarray(listing->ids, listing->count + 1, sizeof id);
            listing->ids[listing->count++] = id;
        }
    struct err in_use;
    if (listing->count == before)
        cgroup_remove_job(id, &in_use);
}

static bool parse_job_name(const char *name, struct step_id *id)
{
    if (!text_starts_with(name, "job_"))
        return false;
    AUTO_FREE char *as_step = xasprintf("%s.0", name + strlen("job_"));
    return step_id_parse(as_step, id);
}

/* A cgroup is made first and removed last in the memory hierarchy, so that one shows them all. */
size_t cgroup_list(struct step_id **ids)
{
    struct listing listing = { 0 };
    AUTO_CLOSEDIR DIR *folder = opendir(cgroup_tree.home[MEMORY]);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct step_id id;
        if (parse_job_name(entry->d_name, &id))
            list_steps(id, &listing);
    }
    *ids = listing.ids;
    return listing.count;
}

pid_t cgroup_fork(struct step_id id, struct err *err)
{
    return cgroup_tree.backend->fork(id, err);
}

int cgroup_finish_join(struct step_id id, struct err *err)
{
    return cgroup_tree.backend->finish_join(id, err);
}

int cgroup_adopt(struct step_id id, pid_t pid, struct err *err)
{
    if (pid <= 0 || pid == getpid()) /* to the kernel, 0 is the caller */
        return err_set(err, EINVAL, "adopt pid %d", pid);
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        if (!tree_has_own_hierarchy(each))
            continue;
        AUTO_FREE char *step = tree_step_path(each, id);
        /* A step has no cgroup in a hierarchy that sets it no limit. */
        if (cgroupfs_write_number(step, "cgroup.procs", pid, err) < 0 &&
            (each == MEMORY || err->code != ENOENT))
            return -1;
    }
    return 0;
}

int cgroup_read_memory(struct step_id id, struct cgroup_usage *usage, struct err *err)
{
    return cgroup_tree.backend->read_memory(id, usage, err);
}

int cgroup_read_usage(struct step_id id, struct cgroup_usage *usage, struct err *err)
{
    if (cgroup_read_memory(id, usage, err) < 0)
        return -1;
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    usage->step_limit_hits = cgroup_tree.backend->limit_hits(step);
    usage->job_limit_hits = cgroup_job_limit_hits(id);
    cgroup_tree.backend->read_totals(id, usage);
    return cgroup_read_oom_kills(id, &usage->oom_kills, err);
}

int cgroup_read_oom_kills(struct step_id id, uint64_t *kills, struct err *err)
{
    return cgroup_tree.backend->read_oom_kills(id, kills, err);
}

uint64_t cgroup_job_limit_hits(struct step_id id)
{
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    return cgroup_tree.backend->limit_hits(job);
}

int cgroup_freeze_job(struct step_id id, bool frozen, struct err *err)
{
    return cgroup_tree.backend->freeze_job(id, frozen, err);
}

bool cgroup_job_is_frozen(struct step_id id)
{
    return cgroup_tree.backend->job_is_frozen(id);
}
