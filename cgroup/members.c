/* Lists and signals the processes of a step. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "common/alloc.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    PIDFDS_AT_ONCE = 256,
    MOST_KILL_ROUNDS = 8,
};

struct members {
    pid_t *pids; /* sorted */
    size_t count, room;
};

static void add_members(const char *cgroup, void *context)
{
    struct members *members = context;
    struct err gone;
    AUTO_FREE char *text = cgroupfs_read(cgroup, "cgroup.procs", &gone);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t pid;
        /* A process outside this PID namespace reads 0. */
        if (!text_to_number(line, INT32_MAX, &pid) || pid == 0)
            continue;
        if (members->count == members->room) {
            members->room = 2 * members->room + 16;
            members->pids = xreallocarray(members->pids, members->room, sizeof(pid_t));
        }
        members->pids[members->count++] = pid;
    }
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

size_t cgroup_members(struct step_id id, pid_t **pids)
{
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    struct members members = { 0 };
    cgroupfs_walk(step, add_members, &members);
    *pids = members.pids;
    if (!members.pids)
        return 0;
    /* On v1, a process with threads in several cgroups is listed in each. */
    qsort(members.pids, members.count, sizeof(pid_t), compare_pids);
    size_t unique = 1;
    for (size_t i = 1; i < members.count; i++)
        if (members.pids[i] != members.pids[unique - 1])
            members.pids[unique++] = members.pids[i];
    return unique;
}

static bool is_among(pid_t pid, const pid_t *pids, size_t count)
{
    return count && bsearch(&pid, pids, count, sizeof pid, compare_pids);
}

/*
 * Signals the first few of `pids`, and returns how many it dealt with. A pid that is still listed
 * after its pidfd was opened is either that very process, or the pidfd's process is dead.
 */
static size_t signal_some(struct step_id id, const pid_t *pids, size_t count, int signal,
                          size_t *signalled)
{
    int pidfds[PIDFDS_AT_ONCE];
    size_t taken = 0;
    /* Set aside for the second listing, in case descriptors are short. */
    int spare = syscall(SYS_pidfd_open, getpid(), 0);
    for (; taken < MIN(count, PIDFDS_AT_ONCE); taken++) {
        pidfds[taken] = syscall(SYS_pidfd_open, pids[taken], 0);
        if (pidfds[taken] < 0 && errno == EMFILE && taken > 0)
            break;
    }
    close_fd(&spare);
    AUTO_FREE pid_t *now = NULL;
    size_t n_now = cgroup_members(id, &now);
    for (size_t i = 0; i < taken; i++) {
        AUTO_CLOSE int pidfd = pidfds[i];
        if (pidfd >= 0 && is_among(pids[i], now, n_now) &&
            syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0)
            ++*signalled;
    }
    return taken;
}

static size_t signal_each(struct step_id id, const pid_t *pids, size_t count, int signal)
{
    size_t signalled = 0;
    for (size_t done = 0; done < count;)
        done += signal_some(id, pids + done, count - done, signal, &signalled);
    return signalled;
}

/* Forks that were under way at the freeze still finish, so go on until no new process shows. */
static size_t kill_frozen(struct step_id id)
{
    AUTO_FREE pid_t *known = NULL;
    size_t n_known = 0, killed = 0;
    for (int round = 0; round < MOST_KILL_ROUNDS; round++) {
        AUTO_FREE pid_t *pids = NULL;
        size_t count = cgroup_members(id, &pids), n_new = 0;
        AUTO_FREE pid_t *new = xcalloc(count + 1, sizeof *new);
        for (size_t i = 0; i < count; i++)
            if (!is_among(pids[i], known, n_known))
                new[n_new++] = pids[i];
        if (n_new == 0)
            break;
        killed += signal_each(id, new, n_new, SIGKILL);
        free(known);
        known = TAKE(pids);
        n_known = count;
    }
    return killed;
}

/* v2 has the file since Linux 5.14. */
static bool kernel_kills_all(struct step_id id)
{
    struct err absent;
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    return cgroup_version() == 2 && cgroupfs_write(step, "cgroup.kill", "1", &absent) == 0;
}

size_t cgroup_signal(struct step_id id, int signal)
{
    AUTO_FREE pid_t *pids = NULL;
    size_t count = cgroup_members(id, &pids);
    if (signal != SIGKILL) {
        count = signal_each(id, pids, count, signal);
    } else if (!kernel_kills_all(id)) {
        cgroup_tree.backend->freeze(id, true);
        count = kill_frozen(id);
    }
    /* Whatever the signal: an earlier killer may have died before it thawed the step. */
    cgroup_tree.backend->freeze(id, false);
    return count;
}
