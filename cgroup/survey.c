/* Looks at the machine's cgroups, without making any. */
#include "cgroup/cgroup.h"
#include "cgroup/cgroupfs.h"
#include "cgroup/mounts.h"
#include "common/alloc.h"

#include <glob.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

static int check_writable(const char *folder, struct err *err)
{
    struct statvfs mount;
    if (statvfs(folder, &mount) < 0)
        return err_set(err, errno, "look at %s", folder);
    return mount.f_flag & ST_RDONLY ? err_set(err, 0, "%s is mounted read-only", folder) : 0;
}

static bool has_swap(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) == 0 && machine.totalswap > 0;
}

static int survey_v1(struct cgroup_survey *survey, const char *own, const char *mountinfo,
                     struct err *err)
{
    AUTO_FREE char *base = mounts_locate(mountinfo, "memory", own);
    if (!base)
        return err_set(err, 0, "no mount shows this process's memory cgroup");
    AUTO_FREE char *cpuset = mounts_locate(mountinfo, "cpuset", NULL);
    uint64_t limit;
    int counts_swap = cgroupfs_number(base, "memory.memsw.limit_in_bytes", NULL, &limit, err);
    if (counts_swap < 0)
        return -1;
    *survey = (struct cgroup_survey){ 1, cpuset != NULL, counts_swap || !has_swap() };
    return check_writable(base, err);
}

/* The root has no memory files, so only a child can tell. With none, hope for the best. */
static bool counts_swap_v2(const char *root)
{
    size_t counts[2] = { 0 };
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        AUTO_FREE char *pattern = xasprintf("%s/*/memory.%smax", root, i ? "swap." : "");
        glob_t found;
        if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
            counts[i] = found.gl_pathc;
        globfree(&found);
    }
    return counts[1] || !counts[0];
}

static int survey_v2(struct cgroup_survey *survey, const char *mountinfo, struct err *err)
{
    AUTO_FREE char *root = mounts_locate(mountinfo, NULL, NULL);
    if (!root)
        return err_set(err, 0, "neither cgroup v2 nor the v1 memory controller is mounted");
    AUTO_FREE char *offered = cgroupfs_read(root, "cgroup.controllers", err);
    if (!offered)
        return -1;
    if (!cgroupfs_lists(offered, "memory"))
        return err_set(err, 0, "cgroup %s has no memory controller", root);
    *survey = (struct cgroup_survey){ 2, cgroupfs_lists(offered, "cpuset"),
                                      !has_swap() || counts_swap_v2(root) };
    return check_writable(root, err);
}

int cgroup_survey(struct cgroup_survey *survey, struct err *err)
{
    AUTO_FREE char *membership = mounts_read_membership(err);
    AUTO_FREE char *mountinfo = mounts_read_mountinfo(err);
    if (!membership || !mountinfo)
        return -1;
    AUTO_FREE char *own = mounts_own_cgroup(membership, "memory");
    return own ? survey_v1(survey, own, mountinfo, err) : survey_v2(survey, mountinfo, err);
}
