/* For the daemon: chooses the cgroup beneath which the node's tree lies, and makes the tree. */
#include "cgroup/cgroupfs.h"
#include "cgroup/mounts.h"
#include "cgroup/scope.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/file.h"

#include <libgen.h>
#include <string.h>

static void set_home(enum controller controller, const char *base, const char *node)
{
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

static int use_scope(const char *node, const char *mountinfo, struct err *err)
{
    cgroup_tree.backend = &cgroup_v2;
    cgroup_tree.scope = scope_name(node);
    AUTO_FREE char *base = scope_acquire(cgroup_tree.scope, mountinfo, err);
    if (!base)
        return err_wrap(err, "get %s from systemd", cgroup_tree.scope);
    set_home(MEMORY, base, node);
    return 0;
}

static int pick_base(const char *node, struct err *err)
{
    AUTO_FREE char *membership = file_read(AT_FDCWD, "/proc/self/cgroup", MIB, NULL, err);
    if (!membership)
        return -1;
    AUTO_FREE char *mountinfo = file_read(AT_FDCWD, "/proc/self/mountinfo", 64 * MIB, NULL, err);
    if (!mountinfo)
        return -1;
    tree_clear();
    AUTO_FREE char *v1_memory = mounts_own_cgroup(membership, "memory");
    if (v1_memory)
        return use_own_cgroups(node, membership, mountinfo, err);
    if (access("/run/systemd/system", F_OK) == 0)
        return use_scope(node, mountinfo, err);
    return use_visible_root(node, mountinfo, err);
}

/* A scope is found again by its name, and asking for it also restores its keeper. */
static bool keep_noted_base(const char *run_dir)
{
    struct err none;
    return cgroup_tree_open(run_dir, &none) == 0 && !cgroup_tree.scope &&
           access(cgroup_tree.home[MEMORY], F_OK) == 0;
}

int cgroup_tree_create(const char *node, const char *run_dir, struct err *err)
{
    if (!node[0] || node[0] == '.' || strpbrk(node, "/\n"))
        return err_set(err, 0, "the node name '%s' cannot name a cgroup", node);
    if (!keep_noted_base(run_dir) && pick_base(node, err) < 0)
        return -1;
    AUTO_FREE char *shepherds = tree_shepherds_path();
    if (cgroup_tree.backend->prepare(err) < 0 || cgroupfs_make(shepherds, err) < 0 ||
        make_folders(run_dir, 0755, err) < 0)
        return -1;
    return tree_write_note(run_dir, err);
}

void cgroup_tree_remove(const char *run_dir)
{
    if (!cgroup_tree.home[MEMORY])
        return;
    AUTO_FREE struct step_id *steps = NULL;
    AUTO_FREE char *shepherds = tree_shepherds_path();
    if (cgroup_list(&steps) > 0 || (rmdir(shepherds) < 0 && errno != ENOENT))
        return;
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        if (!tree_has_own_hierarchy(each))
            continue;
        AUTO_FREE char *home = xstrdup(cgroup_tree.home[each]);
        if (rmdir(home) < 0 && errno != ENOENT)
            return;
        rmdir(dirname(home)); /* stays while another node uses it */
    }
    if (cgroup_tree.scope)
        scope_release(cgroup_tree.scope);
    tree_remove_note(run_dir);
}
