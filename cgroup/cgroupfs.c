/* The files and folders of one cgroup. */
#include "cgroup/cgroupfs.h"

#include "common/alloc.h"
#include "common/file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

/* Room for the most pids that Linux allows. */
#define LARGEST_FILE (64 * MIB)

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

uint64_t cgroupfs_number(const char *cgroup, const char *file, const char *key)
{
    struct err absent;
    AUTO_FREE char *text = cgroupfs_read(cgroup, file, &absent);
    if (!text)
        return 0;
    return key ? cgroupfs_field(text, key) : strtoull(text, NULL, 10);
}

/* PATH_MAX bounds the depth. */
void cgroupfs_walk(const char *cgroup, cgroupfs_visitor *visit, void *context)
{
    struct stat status;
    /* Two links mean no child, which spares nearly every step the listing. */
    bool has_children = stat(cgroup, &status) == 0 && status.st_nlink > 2;
    AUTO_CLOSEDIR DIR *folder = has_children ? opendir(cgroup) : NULL;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (entry->d_type == DT_DIR && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
            AUTO_FREE char *child = xasprintf("%s/%s", cgroup, name);
            cgroupfs_walk(child, visit, context);
        }
    }
    visit(cgroup, context);
}
