#include "slurmd/local/own_node.h"

#include "cgroup/cgroup.h"
#include "cgroup/witness.h"
#include "common/alloc.h"
#include "common/loop.h"

#include <ftw.h>
#include <string.h>
#include <sys/file.h>

#define PREFIX "drover-run-"

static const double OWN_TIMEOUT = 10, SWEEP_TIMEOUT = 1; /* seconds, for processes to die */

static char *runtime_folder(void)
{
    const char *chosen = getenv("XDG_RUNTIME_DIR");
    if (geteuid() == 0)
        return xstrdup("/run");
    return chosen && *chosen == '/' ? xstrdup(chosen) : xasprintf("/run/user/%u", geteuid());
}

/* The lock lasts until the descriptor is closed. */
static int lock_folder(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : take_fd(&fd);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

/* The folder goes last, since a later run finds the rest by it. */
static int clear(const char *folder, const char *name, double timeout, struct err *err)
{
    if (cgroup_tree_destroy(folder, timeout, err) < 0)
        return -1;
    if (witness_open(name, err) == 0) {
        AUTO_FREE struct step_id *steps = NULL;
        for (ssize_t left = witness_list(&steps, err); left > 0; left--)
            witness_forget(steps[left - 1]);
    }
    witness_unload(name);
    if (nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) < 0)
        return err_set(err, errno, "remove %s", folder);
    return 0;
}

/* What cannot be cleared now is left for the next run. */
static void sweep(const char *runtime)
{
    AUTO_CLOSEDIR DIR *listing = opendir(runtime);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_starts_with(entry->d_name, PREFIX))
            continue;
        struct err ignored;
        AUTO_FREE char *folder = xasprintf("%s/%s", runtime, entry->d_name);
        AUTO_CLOSE int lock = lock_folder(folder);
        if (lock >= 0)
            clear(folder, entry->d_name + strlen("drover-"), SWEEP_TIMEOUT, &ignored);
    }
}

/*
 * Another `drover run` removes unlocked folders, and may do so between mkdir and the lock; then try
 * again. The lock is held until this process ends.
 */
static int claim_folder(struct own_node *node, const char *runtime, struct err *err)
{
    for (;;) {
        AUTO_FREE char *name = xasprintf("run-%d-%jx", getpid(), (uintmax_t)wall_clock_us());
        AUTO_FREE char *folder = xasprintf("%s/drover-%s", runtime, name);
        if (mkdir(folder, 0700) < 0)
            return err_set(err, errno, "make a folder in %s", runtime);
        AUTO_CLOSE int lock = lock_folder(folder);
        if (lock >= 0 && access(folder, F_OK) == 0) {
            take_fd(&lock);
            *node = (struct own_node){ TAKE(name), TAKE(folder) };
            return 0;
        }
        if (errno != ENOENT && errno != EWOULDBLOCK)
            return err_set(err, errno, "lock %s", folder);
    }
}

int own_node_open(struct own_node *node, struct err *err)
{
    AUTO_FREE char *runtime = runtime_folder();
    sweep(runtime);
    if (claim_folder(node, runtime, err) < 0 ||
        cgroup_tree_create_private(node->name, node->folder, runtime, err) < 0)
        return geteuid() == 0 ? -1
                              : err_wrap(err, "without sudo, this needs a login on a machine with "
                                              "systemd and cgroup v2");
    struct err unwitnessed; /* then OOM victims have no names */
    if (geteuid() == 0)     /* this process outlives the shepherd, and needs no witness of exits */
        witness_load(node->name, WITNESS_VICTIMS, &unwitnessed);
    return 0;
}

int own_node_close(struct own_node *node, struct err *err)
{
    AUTO_FREE char *name = TAKE(node->name);
    AUTO_FREE char *folder = TAKE(node->folder);
    return folder ? clear(folder, name, OWN_TIMEOUT, err) : 0;
}
