/* Lists and signals the processes of a step. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/log.h"
#include "common/process.h"

#include <signal.h>
#include <string.h>

enum {
    PIDFDS_AT_ONCE = 256,
    MAX_KILL_ROUNDS = 8,
};

struct members {
    pid_t *pids; /* sorted */
    size_t count, room;
};

static int add_members(const char *cgroup, void *context, struct err *err)
{
    struct members *members = context;
    AUTO_FREE char *text = cgroupfs_read(cgroup, "cgroup.procs", err);
    if (!text) /* a threaded cgroup leaves the listing to its parent */
        return cgroupfs_is_gone(err) || err->code == EOPNOTSUPP ? 0 : -1;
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
    return 0;
}

/* After a failure, `members` has those that were found. */
static int list_members(struct step_id id, uint32_t task, struct members *members, struct err *err)
{
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    int result = cgroupfs_walk(cgroup, add_members, members, err);
    if (!members->count)
        return result;
    /* On v1, a process with threads in several cgroups is listed in each. */
    qsort(members->pids, members->count, sizeof(pid_t), compare_pids);
    size_t unique = 1;
    for (size_t i = 1; i < members->count; i++)
        if (members->pids[i] != members->pids[unique - 1])
            members->pids[unique++] = members->pids[i];
    members->count = unique;
    return result;
}

ssize_t cgroup_task_members(struct step_id id, uint32_t task, pid_t **pids, struct err *err)
{
    struct members members = { 0 };
    int result = list_members(id, task, &members, err);
    *pids = members.pids;
    return result < 0 ? -1 : (ssize_t)members.count;
}

ssize_t cgroup_members(struct step_id id, pid_t **pids, struct err *err)
{
    return cgroup_task_members(id, WHOLE_STEP, pids, err);
}

static bool is_among(pid_t pid, const struct members *members)
{
    return members->count && bsearch(&pid, members->pids, members->count, sizeof pid, compare_pids);
}

/* The state of sending one signal to a step. After a failure, the other processes still get it. */
struct volley {
    struct step_id id;
    int signal;
    size_t hits;
    struct err failure; /* the last; its text is empty if there was none */
};

static struct members targets_of(struct volley *volley)
{
    struct members members = { 0 };
    struct err err;
    if (list_members(volley->id, WHOLE_STEP, &members, &err) < 0)
        volley->failure = err;
    return members;
}

/*
 * Signals the first few of `pids`, and returns how many it dealt with. A pid that is still listed
 * after its pidfd was opened is either that very process, or the pidfd's process is dead.
 */
static size_t signal_some(struct volley *volley, const pid_t *pids, size_t count)
{
    int pidfds[PIDFDS_AT_ONCE];
    size_t taken = 0;
    /* Set aside for the second listing, in case descriptors are short. */
    int spare = process_open_pid(getpid());
    for (; taken < MIN(count, PIDFDS_AT_ONCE); taken++) {
        pidfds[taken] = process_open_pid(pids[taken]);
        if (pidfds[taken] >= 0 || errno == ESRCH)
            continue;
        if (errno == EMFILE && taken > 0)
            break;
        err_fill(&volley->failure, errno, "pidfd_open of pid %d", pids[taken]);
    }
    close_fd(&spare);
    struct members now = targets_of(volley);
    for (size_t i = 0; i < taken; i++) {
        AUTO_CLOSE int pidfd = pidfds[i];
        if (pidfd < 0 || !is_among(pids[i], &now))
            continue;
        if (process_signal(pidfd, volley->signal) == 0)
            volley->hits++;
        else if (errno != ESRCH)
            err_fill(&volley->failure, errno, "pidfd_send_signal to pid %d", pids[i]);
    }
    free(now.pids);
    return taken;
}

static void signal_each(struct volley *volley, const pid_t *pids, size_t count)
{
    for (size_t done = 0; done < count;)
        done += signal_some(volley, pids + done, count - done);
}

/* Forks that were under way at the freeze still finish, so go on until no new process shows. */
static void kill_frozen(struct volley *volley)
{
    struct members known = { 0 };
    size_t n_new = 1;
    for (int round = 0; round < MAX_KILL_ROUNDS && n_new; round++) {
        struct members now = targets_of(volley);
        AUTO_FREE pid_t *new = xcalloc(now.count + 1, sizeof *new);
        n_new = 0;
        for (size_t i = 0; i < now.count; i++)
            if (!is_among(now.pids[i], &known))
                new[n_new++] = now.pids[i];
        signal_each(volley, new, n_new);
        free(known.pids);
        known = now;
    }
    free(known.pids);
}

/* v2 has the file since Linux 5.14. */
static bool kernel_kills_all(struct step_id id)
{
    struct err absent;
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    return cgroup_tree_version() == 2 && cgroupfs_write(step, "cgroup.kill", "1", &absent) == 0;
}

ssize_t cgroup_signal(struct step_id id, int signal)
{
    struct volley volley = { id, signal };
    struct members members = targets_of(&volley);
    if (signal != SIGKILL) {
        signal_each(&volley, members.pids, members.count);
    } else if (kernel_kills_all(id)) {
        volley.hits = members.count;
    } else {
        cgroup_tree.backend->freeze(id, true);
        kill_frozen(&volley);
    }
    free(members.pids);
    /*
     * Thaw even if this call froze nothing: an earlier sender may have died with the step frozen.
     */
    cgroup_tree.backend->freeze(id, false);
    if (!*volley.failure.text)
        return (ssize_t)volley.hits;
    log_error("%s: signal %d may have missed a process: %s", step_id_title(id).text, signal,
              volley.failure.text);
    return -1;
}
