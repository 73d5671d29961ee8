/* The files and folders of one cgroup. */
#include "cgroup/cgroupfs.h"

#include "common/alloc.h"
#include "common/cpu_mask.h"
#include "common/file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

/* Room for the most pids that Linux allows. */
#define LARGEST_FILE (64 * MIB)

/* ENODEV is for a file that was open as its cgroup went. */
bool cgroupfs_is_gone(const struct err *err)
{
    return err->code == ENOENT || err->code == ENODEV;
}

int cgroupfs_make(const char *cgroup, struct err *err)
{
    if (mkdir(cgroup, 0755) < 0 && errno != EEXIST)
        return err_set(err, errno, "make cgroup %s", cgroup);
    return 0;
}

int cgroupfs_open(const char *cgroup, const char *file, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", cgroup, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? err_set(err, errno, "open %s", path) : fd;
}

int cgroupfs_write(const char *cgroup, const char *file, const char *text, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", cgroup, file);
    return file_write(AT_FDCWD, path, text, err);
}

int cgroupfs_write_number(const char *cgroup, const char *file, uint64_t number, struct err *err)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return cgroupfs_write(cgroup, file, text, err);
}

int cgroupfs_write_swap_limit(const char *cgroup, const char *file, uint64_t bytes, struct err *err)
{
    if (cgroupfs_write_number(cgroup, file, bytes, err) == 0)
        return 0;
    if (err->code != ENOENT || access(cgroup, F_OK) < 0)
        return -1;
    struct sysinfo machine;
    if (sysinfo(&machine) == 0 && machine.totalswap == 0)
        return 0;
    return err_set(err, ENOTSUP, "limit swap: there is no %s; boot with swapaccount=1", file);
}

/* A prolog may take CPUs offline for its job, which is then still confined. */
static bool lacks_only_offline_cpus(const char *asked, const char *got)
{
    struct err err;
    AUTO_FREE char *list = file_read(AT_FDCWD, "/sys/devices/system/cpu/online", MIB, NULL, &err);
    struct cpu_mask due = cpu_mask_of(asked), online = cpu_mask_of(list ?: "");
    struct cpu_mask granted = cpu_mask_of(got);
    for (size_t i = 0; i < COUNT_OF(due.words); i++)
        due.words[i] &= online.words[i];
    return memcmp(&due, &granted, sizeof due) == 0;
}

/* v1 refuses CPUs that the parent lacks. v2 accepts them, and grants the parent's instead. */
int cgroupfs_confine(const char *cgroup, const char *cpus, const char *granted, struct err *err)
{
    if (cgroupfs_write(cgroup, "cpuset.cpus", cpus, err) < 0) {
        if (err->code == ENOENT && access(cgroup, F_OK) == 0)
            return err_set(err, ENOTSUP, "confine to CPUs %s with no cpuset controller", cpus);
        if (err->code == EACCES || err->code == EINVAL || err->code == ERANGE)
            return err_set(err, ENOTSUP, "confine to CPUs %s, which the parent of %s lacks", cpus,
                           cgroup);
        return -1;
    }
    AUTO_FREE char *asked = cgroupfs_read(cgroup, "cpuset.cpus", err);
    AUTO_FREE char *got = asked ? cgroupfs_read(cgroup, granted, err) : NULL;
    if (!got)
        return -1;
    if (strcmp(asked, got) == 0 || lacks_only_offline_cpus(asked, got))
        return 0;
    return err_set(err, ENOTSUP, "confine to CPUs %s: the parent of %s grants %.*s", cpus, cgroup,
                   (int)strcspn(got, "\n"), got);
}

char *cgroupfs_read(const char *cgroup, const char *file, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", cgroup, file);
    return file_read(AT_FDCWD, path, LARGEST_FILE, NULL, err);
}

bool cgroupfs_lists(const char *list, const char *controller)
{
    const char *found = strstr(list, controller);
    return found && strchr(" \n", found[strlen(controller)]);
}

uint64_t cgroupfs_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length)
        if ((at == text || at[-1] == '\n') && at[length] == ' ')
            return strtoull(at + length, NULL, 10);
    return 0;
}

int cgroupfs_number(const char *cgroup, const char *file, const char *key, uint64_t *number,
                    struct err *err)
{
    *number = 0;
    AUTO_FREE char *text = cgroupfs_read(cgroup, file, err);
    if (!text)
        return cgroupfs_is_gone(err) ? 0 : -1;
    *number = key ? cgroupfs_field(text, key) : strtoull(text, NULL, 10);
    return 1;
}

/* The only child of most steps' cgroups. To try its name spares a listing of all their files. */
static bool find_usual_child(const char *cgroup, struct strv *children)
{
    static const char names[][8] = { "task_0", "user" };
    for (size_t i = 0; i < COUNT_OF(names) && !children->count; i++) {
        AUTO_FREE char *child = xasprintf("%s/%s", cgroup, names[i]);
        if (access(child, F_OK) == 0)
            strv_take(children, TAKE(child));
    }
    return children->count;
}

static int list_children(const char *cgroup, struct strv *children, struct err *err)
{
    struct stat status;
    /* A folder has two links, and one more for each subfolder. */
    if (stat(cgroup, &status) == 0 &&
        (status.st_nlink == 2 || (status.st_nlink == 3 && find_usual_child(cgroup, children))))
        return 0;
    AUTO_CLOSEDIR DIR *folder = opendir(cgroup);
    for (struct dirent *entry; folder && (errno = 0, entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (entry->d_type == DT_DIR && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            strv_take(children, xasprintf("%s/%s", cgroup, name));
    }
    return errno && errno != ENOENT ? err_set(err, errno, "list %s", cgroup) : 0;
}

/* PATH_MAX bounds the depth. */
int cgroupfs_walk(const char *cgroup, cgroupfs_visitor *visit, void *context, struct err *err)
{
    AUTO_STRV struct strv children = { 0 };
    struct err later;
    int result = list_children(cgroup, &children, err);
    for (size_t i = 0; i < children.count; i++)
        if (cgroupfs_walk(children.items[i], visit, context, result < 0 ? &later : err) < 0)
            result = -1;
    return visit(cgroup, context, result < 0 ? &later : err) < 0 ? -1 : result;
}
