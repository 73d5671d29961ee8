#include "stepd/shared/namespace.h"

#include "common/alloc.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

static bool open_if_there(int folder, const char *name, int *fd)
{
    return (*fd = openat(folder, name, O_RDONLY | O_CLOEXEC)) >= 0 || errno == ENOENT;
}

/* Users may be able to write to the base, and must not lead root into mounts of their own. */
static int open_in_roots_folder(const char *pin)
{
    struct stat status;
    const char *name = strrchr(pin, '/');
    AUTO_FREE char *path = xstrndup(pin, name - pin);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) < 0)
        return -1;
    errno = EPERM;
    return status.st_uid || status.st_mode & (S_IWGRP | S_IWOTH)
               ? -1
               : openat(folder, name + 1, O_RDONLY | O_CLOEXEC);
}

int namespace_open(struct job_namespace *opened, const char *pin, struct err *err)
{
    *opened = NO_NAMESPACE;
    if (!pin)
        return 0;
    struct stat status;
    AUTO_CLOSE int fd = open_in_roots_folder(pin);
    bool is_open = fd >= 0 && fstat(fd, &status) == 0;
    if (is_open && !S_ISDIR(status.st_mode))
        opened->mount = take_fd(&fd);
    else if (!is_open || (opened->mount = openat(fd, "mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
             !open_if_there(fd, "pid", &opened->pid) || !open_if_there(fd, "user", &opened->user))
        return err_set(err, errno, "open the job's namespace at %s", pin);
    return 0;
}

void namespace_close(struct job_namespace *namespace)
{
    close_fd(&namespace->mount);
    close_fd(&namespace->pid);
    close_fd(&namespace->user);
}

static int enter(int fd, int kind, const char *name, struct err *err)
{
    if (fd >= 0 && setns(fd, kind) < 0)
        return err_set(err, errno, "enter the job's %s namespace", name);
    return 0;
}

int namespace_enter_mounts(const struct job_namespace *namespace, struct err *err)
{
    if (namespace->mount >= 0)
        unshare(CLONE_FS); /* from a plugin's threads, or setns refuses */
    return enter(namespace->mount, CLONE_NEWNS, "mount", err);
}

int namespace_enter(const struct job_namespace *namespace, struct err *err)
{
    return namespace_enter_mounts(namespace, err) < 0
               ? -1
               : enter(namespace->user, CLONE_NEWUSER, "user", err);
}

int namespace_pass_on_pids(const struct job_namespace *namespace, struct err *err)
{
    return enter(namespace->pid, CLONE_NEWPID, "pid", err);
}
