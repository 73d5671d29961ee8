/* Chooses the cgroup beneath which a node's tree lies, makes the tree, and removes it. */
#include "cgroup/cgroupfs.h"
#include "cgroup/mounts.h"
#include "cgroup/places.h"
#include "cgroup/scope.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/process.h"

#include <glob.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>

static void set_home(enum controller controller, const char *base, const char *node)
{
    free(cgroup_tree.home[controller]);
    cgroup_tree.home[controller] = xasprintf("%s/drover/%s", base, node);
}

static int use_own_cgroups(const char *node, const char *membership, const char *mountinfo,
                           struct err *err)
{
    cgroup_tree.backend = &cgroup_v1;
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        AUTO_FREE char *own = mounts_own_cgroup(membership, controller_names[each]);
        AUTO_FREE char *base = own ? mounts_locate(mountinfo, controller_names[each], own) : NULL;
        if (base)
            set_home(each, base, node);
    }
    if (!cgroup_tree.home[MEMORY])
        return err_set(err, 0, "no mount shows this process's memory cgroup");
    return 0;
}

static int use_visible_root(const char *node, const char *mountinfo, struct err *err)
{
    cgroup_tree.backend = &cgroup_v2;
    AUTO_FREE char *base = mounts_locate(mountinfo, NULL, NULL);
    if (!base)
        return err_set(err, 0, "neither cgroup v2 nor the v1 memory controller is mounted");
    set_home(MEMORY, base, node);
    return 0;
}

static char *own_scope_name(const char *node)
{
    AUTO_FREE char *stem = xasprintf("drover-%s", node);
    return scope_name(stem);
}

static char *slurms_scope_name(const char *node, const struct cgroup_site *site)
{
    AUTO_FREE char *stem = xasprintf("%s_slurmstepd", node);
    return scope_name(site->shares_host ? stem : "slurmstepd");
}

/* On v1, systemd manages neither freezer nor cpuset, so those homes stay where they are. */
static int move_into_scope(const char *node, const struct cgroup_site *site, const char *mountinfo,
                           struct err *err)
{
    bool is_v1 = cgroup_tree_version() == 1;
    cgroup_tree.scope = is_v1 ? own_scope_name(node) : slurms_scope_name(node, site);
    AUTO_FREE char *base = scope_acquire(cgroup_tree.scope, site->slice, mountinfo, err);
    if (!base)
        return err_wrap(err, "get %s from systemd", cgroup_tree.scope);
    set_home(MEMORY, base, node);
    for (enum controller each = MEMORY + 1; each < N_CONTROLLERS; each++) {
        AUTO_FREE char *folder =
            cgroup_tree.home[each] ? v1_scope_folder(base, controller_names[each]) : NULL;
        if (folder)
            set_home(each, folder, node);
    }
    return 0;
}

static int use_scope(const char *node, const struct cgroup_site *site, const char *mountinfo,
                     struct err *err)
{
    cgroup_tree.backend = &cgroup_v2;
    return move_into_scope(node, site, mountinfo, err);
}

/* systemd ends this scope with its last process, so the tree need not remember it. */
static int use_own_scope(const char *node, const char *runtime, const char *mountinfo,
                         struct err *err)
{
    cgroup_tree.backend = &cgroup_v2;
    AUTO_FREE char *unit = own_scope_name(node);
    AUTO_FREE char *base = scope_enter(unit, runtime, mountinfo, err);
    if (!base)
        return err_wrap(err, "get a scope from systemd");
    AUTO_FREE char *offered = cgroupfs_read(base, "cgroup.controllers", err);
    if (offered && !cgroupfs_lists(offered, "memory"))
        return err_set(err, 0,
                       "systemd does not delegate the memory controller; "
                       "set Delegate=memory in user@.service");
    set_home(MEMORY, base, node);
    return 0;
}

/* The daemon passes `site`, for a tree that outlasts it. `drover run` passes `runtime` instead. */
static int pick_base(const char *node, const struct cgroup_site *site, const char *runtime,
                     struct err *err)
{
    AUTO_FREE char *membership = mounts_read_membership(err);
    if (!membership)
        return -1;
    AUTO_FREE char *mountinfo = mounts_read_mountinfo(err);
    if (!mountinfo)
        return -1;
    tree_clear();
    AUTO_FREE char *v1_memory = mounts_own_cgroup(membership, "memory");
    bool has_systemd = access("/run/systemd/system", F_OK) == 0;
    if (v1_memory && use_own_cgroups(node, membership, mountinfo, err) < 0)
        return -1;
    if (v1_memory)
        return has_systemd && site ? move_into_scope(node, site, mountinfo, err) : 0;
    if (has_systemd)
        return site ? use_scope(node, site, mountinfo, err)
                    : use_own_scope(node, runtime, mountinfo, err);
    return use_visible_root(node, mountinfo, err);
}

/* Asking for a scope restores its holder. */
static char *acquire_noted_scope(struct err *err)
{
    AUTO_FREE char *mountinfo = mounts_read_mountinfo(err);
    return mountinfo ? scope_acquire(cgroup_tree.scope, cgroup_tree.slice, mountinfo, err) : NULL;
}

static int keep_or_pick_base(const char *node, const char *run_dir, const struct cgroup_site *site,
                             struct err *err)
{
    bool is_noted = cgroup_tree_open(run_dir, err) == 0;
    if (!is_noted && err->code && err->code != ENOENT)
        return -1;
    bool stays = is_noted && !file_is_missing(cgroup_tree.home[MEMORY]);
    if (!stays && pick_base(node, site, NULL, err) < 0)
        return -1;
    cgroup_tree.slice = xstrdup(site->slice);
    if (!stays || !cgroup_tree.scope)
        return 0;
    AUTO_FREE char *base = acquire_noted_scope(err);
    return base ? 0 : err_wrap(err, "get %s from systemd", cgroup_tree.scope);
}

/* Where stock has its jobs; but on v1 with no systemd, beneath the daemon's own cgroups. */
static int pick_folders_for_jobs(const char *node, const struct cgroup_site *site, struct err *err)
{
    AUTO_FREE char *mountinfo = mounts_read_mountinfo(err);
    if (!mountinfo)
        return -1;
    AUTO_FREE char *scope = slurms_scope_name(node, site);
    AUTO_FREE char *slurm = site->shares_host ? xasprintf("slurm_%s", node) : xstrdup("slurm");
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        if (!cgroup_tree.home[each])
            continue;
        AUTO_FREE char *home = xstrdup(cgroup_tree.home[each]);
        const char *base = dirname(dirname(home));
        AUTO_FREE char *top =
            cgroup_tree.scope ? mounts_locate(mountinfo, controller_names[each], NULL) : NULL;
        cgroup_tree.jobs[each] = cgroup_tree_version() == 1 ? xasprintf("%s/%s", top ?: base, slurm)
                                 : cgroup_tree.scope
                                     ? xstrdup(base)
                                     : xasprintf("%s/%s/%s", base, site->slice, scope);
    }
    return 0;
}

/*
 * Other nodes and runs share <base>/drover. The last to leave removes it, so retry if it vanishes.
 */
static int make_tree(struct err *err)
{
    AUTO_FREE char *shepherds = tree_shepherds_path();
    for (int tries = 0; tries < 5; tries++) {
        if (cgroup_tree.backend->prepare(err) == 0)
            return cgroupfs_make(shepherds, err);
        if (!cgroupfs_is_gone(err))
            break;
    }
    return -1;
}

int cgroup_tree_create(const char *node, const char *run_dir, struct cgroup_site site,
                       struct err *err)
{
    if (!node[0] || node[0] == '.' || strpbrk(node, "/\n"))
        return err_set(err, 0, "the node name '%s' cannot name a cgroup", node);
    if (keep_or_pick_base(node, run_dir, &site, err) < 0 ||
        (!cgroup_tree.jobs[MEMORY] && pick_folders_for_jobs(node, &site, err) < 0))
        return -1;
    if (make_tree(err) < 0 || places_scan(err) < 0 || make_folders(run_dir, 0755, err) < 0)
        return -1;
    return tree_write_note(run_dir, err);
}

bool cgroup_tree_has_scope_holder(void)
{
    return cgroup_tree.scope;
}

int cgroup_tree_keep(struct err *err)
{
    AUTO_FREE char *base = acquire_noted_scope(err);
    pid_t pid = base && make_tree(err) == 0 ? scope_holder_pid(base, err) : -1;
    if (pid < 0)
        return err_wrap(err, "keep %s", cgroup_tree.scope);
    int holder = process_open_pid(pid);
    return holder < 0 ? err_set(err, errno, "watch the holder of %s", cgroup_tree.scope) : holder;
}

/*
 * Write the note before making the tree, so that a later run can find and remove it after a kill.
 */
int cgroup_tree_create_private(const char *node, const char *run_dir, const char *runtime,
                               struct err *err)
{
    if (pick_base(node, NULL, runtime, err) < 0 || tree_write_note(run_dir, err) < 0)
        return -1;
    return make_tree(err);
}

/* Stock's steps outlive their slurmd, and stopping the scope would kill them. */
static bool scope_has_others_jobs(void)
{
    AUTO_FREE char *base = tree_base_path();
    AUTO_FREE char *pattern = xasprintf("%s/*/step_*", base);
    glob_t found;
    bool any = glob(pattern, GLOB_NOSORT, NULL, &found) != GLOB_NOMATCH;
    globfree(&found);
    return any;
}

static void remove_folder_for_jobs(enum controller controller)
{
    bool is_v2 = cgroup_tree_version() == 2;
    if (!cgroup_tree.jobs[controller] || (is_v2 && cgroup_tree.scope))
        return;
    AUTO_FREE char *jobs = xstrdup(cgroup_tree.jobs[controller]);
    if (rmdir(jobs) == 0 && is_v2)
        rmdir(dirname(jobs)); /* the slice */
}

void cgroup_tree_remove(const char *run_dir)
{
    if (!cgroup_tree.home[MEMORY])
        return;
    AUTO_FREE struct step_id *steps = NULL;
    AUTO_FREE char *shepherds = tree_shepherds_path();
    struct err unlisted;
    if (cgroup_list(&steps, &unlisted) != 0 || (rmdir(shepherds) < 0 && errno != ENOENT))
        return;
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        if (!tree_has_own_hierarchy(each))
            continue;
        AUTO_FREE char *home = xstrdup(cgroup_tree.home[each]);
        if (rmdir(home) < 0 && errno != ENOENT)
            return;
        rmdir(dirname(home)); /* stays while another node uses it */
        remove_folder_for_jobs(each);
    }
    if (cgroup_tree.scope && !scope_has_others_jobs())
        scope_release(cgroup_tree.scope);
    tree_remove_note(run_dir);
}

static void remove_steps(void)
{
    struct err busy;
    AUTO_FREE struct step_id *steps = NULL;
    for (ssize_t left = cgroup_list(&steps, &busy); left > 0; left--) {
        cgroup_signal(steps[left - 1], SIGKILL);
        cgroup_remove(steps[left - 1], &busy);
    }
}

/* Shepherds exit once their steps are over. v1 does not signal an empty cgroup, so this polls. */
int cgroup_tree_destroy(const char *run_dir, double max_seconds, struct err *err)
{
    double deadline = monotonic_seconds() + max_seconds;
    for (useconds_t pause = 250; cgroup_tree_open(run_dir, err) == 0;
         pause = MIN(2 * pause, 50000)) {
        remove_steps();
        cgroup_tree_remove(run_dir);
        if (monotonic_seconds() > deadline)
            return err_set(err, EBUSY, "remove cgroup %s", cgroup_tree.home[MEMORY]);
        usleep(pause);
    }
    return err->code == ENOENT ? 0 : -1;
}
