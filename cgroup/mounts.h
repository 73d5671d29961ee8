/* Finding cgroups, given the text of /proc/self/cgroup and /proc/self/mountinfo. */
#pragma once

#include "common/err.h"

/* The text of each file, or NULL. The caller frees it. */
char *mounts_read_membership(struct err *err);
char *mounts_read_mountinfo(struct err *err);

/* The process's cgroup in a v1 controller's hierarchy, or NULL. The caller frees it. */
char *mounts_own_cgroup(const char *membership, const char *controller);

/*
 * The folder that shows `cgroup`, or NULL; the caller frees it. A NULL `controller` means v2, and a
 * NULL `cgroup` the topmost one that is visible.
 */
char *mounts_locate(const char *mountinfo, const char *controller, const char *cgroup);
