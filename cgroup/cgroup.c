/* The life of a step's cgroup, as far as it is the same on v1 and v2. */
#include "cgroup/cgroupfs.h"
#include "cgroup/places.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/file.h"

#include <libgen.h>
#include <string.h>

int cgroup_enter_shepherds(struct err *err)
{
    return cgroup_tree.backend->enter_shepherds(err);
}

bool cgroup_has_cpuset(void)
{
    if (cgroup_tree_version() == 1)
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
        if (!cgroupfs_is_gone(err))
            break;
    }
    return -1;
}

int cgroup_create_tasks(struct step_id id, uint32_t count, const struct cgroup_limits *step,
                        struct err *err)
{
    struct cgroup_limits limits = consistent((struct cgroup_limits){
        .memory = step->memory, .memory_and_swap = step->memory_and_swap, .swappiness = -1 });
    return cgroup_tree.backend->create_tasks(id, count, &limits, err);
}

static int remove_folder(const char *cgroup, struct err *err)
{
    if (rmdir(cgroup) < 0 && errno != ENOENT)
        return err_set(err, errno, "remove cgroup %s", cgroup);
    return 0;
}

static int remove_visited(const char *cgroup, UNUSED void *context, struct err *err)
{
    return remove_folder(cgroup, err);
}

/*
 * Cgroups that the job made stay while it has a process: on v1 their OOM counts go with them.
 * Memory goes last, so that a half-removed step is still listed and still has its counters.
 */
int cgroup_remove(struct step_id id, struct err *err)
{
    AUTO_FREE pid_t *pids = NULL;
    ssize_t left = cgroup_members(id, &pids, err);
    if (left != 0) {
        AUTO_FREE char *step = tree_step_path(MEMORY, id);
        return left < 0 ? -1 : err_set(err, EBUSY, "remove cgroup %s", step);
    }
    for (int each = N_CONTROLLERS - 1; each >= 0; each--) {
        AUTO_FREE char *step = tree_has_own_hierarchy(each) ? tree_step_path(each, id) : NULL;
        if (step && rmdir(step) < 0 && errno != ENOENT &&
            cgroupfs_walk(step, remove_visited, NULL, err) < 0)
            return -1;
    }
    return 0;
}

int cgroup_remove_job(struct step_id id, struct err *err)
{
    AUTO_FREE char *place = place_of(id);
    AUTO_FREE char *last_to_go = tree_job_path(MEMORY, id);
    if (!place && file_is_missing(last_to_go))
        return 0;
    for (int each = N_CONTROLLERS - 1; each >= 0; each--) {
        AUTO_FREE char *job = tree_has_own_hierarchy(each) ? tree_job_path(each, id) : NULL;
        if (job && remove_folder(job, err) < 0)
            return -1;
        if (job && place && strchr(place, '/'))
            rmdir(dirname(job)); /* the user's, which stays while it has another job */
    }
    place_forget(id);
    return 0;
}

struct listing {
    struct step_id *ids;
    size_t count;
};

static int list_steps(struct step_id id, struct listing *listing, struct err *err)
{
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    AUTO_STRV struct strv names = { 0 };
    if (folder_list(job, &names, err) < 0)
        return -1;
    size_t before = listing->count;
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], "step_") &&
            step_label_parse(names.items[i] + strlen("step_"), &id.step)) {
            listing->ids = xreallocarray(listing->ids, listing->count + 1, sizeof id);
            listing->ids[listing->count++] = id;
        }
    struct err in_use;
    if (listing->count == before)
        cgroup_remove_job(id, &in_use);
    return 0;
}

static bool parse_job_name(const char *name, struct step_id *id)
{
    if (!text_starts_with(name, "job_"))
        return false;
    AUTO_FREE char *as_step = xasprintf("%s.0", name + strlen("job_"));
    return step_id_parse(as_step, id);
}

/* A cgroup is made first and removed last in the memory hierarchy, so that one shows them all. */
ssize_t cgroup_list(struct step_id **ids, struct err *err)
{
    struct listing listing = { 0 };
    AUTO_STRV struct strv names = { 0 };
    int result = folder_list(cgroup_tree.home[MEMORY], &names, err);
    struct step_id id;
    for (size_t i = 0; i < names.count && result == 0; i++)
        if (parse_job_name(names.items[i], &id))
            result = list_steps(id, &listing, err);
    AUTO_FREE struct step_id *placed = NULL;
    for (size_t left = places_list(&placed); left > 0 && result == 0; left--)
        result = list_steps(placed[left - 1], &listing, err);
    *ids = listing.ids;
    return result < 0 ? -1 : (ssize_t)listing.count;
}

pid_t cgroup_fork(struct step_id id, uint32_t task, struct err *err)
{
    return cgroup_tree.backend->fork(id, task, err);
}

int cgroup_finish_join(struct step_id id, uint32_t task, struct err *err)
{
    return cgroup_tree.backend->finish_join(id, task, err);
}

int cgroup_adopt(struct step_id id, pid_t pid, struct err *err)
{
    if (pid <= 0 || pid == getpid()) /* to the kernel, 0 is the caller */
        return err_set(err, EINVAL, "adopt pid %d", pid);
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        if (!tree_has_own_hierarchy(each))
            continue;
        AUTO_FREE char *step = tree_leaf_path(each, id, ADOPTED);
        /* A step has no cgroup in a hierarchy that sets it no limit. */
        if (cgroupfs_write_number(step, "cgroup.procs", pid, err) < 0 &&
            (each == MEMORY || err->code != ENOENT))
            return -1;
    }
    return 0;
}

void cgroup_freeze_step(struct step_id id, bool frozen)
{
    cgroup_tree.backend->freeze(id, frozen);
}

int cgroup_freeze_job(struct step_id id, bool frozen, struct err *err)
{
    return cgroup_tree.backend->freeze_job(id, frozen, err);
}

bool cgroup_job_may_be_frozen(struct step_id id)
{
    uint64_t frozen;
    struct err unknown;
    return cgroup_tree.backend->read_job_frozen(id, &frozen, &unknown) < 0 || frozen;
}
