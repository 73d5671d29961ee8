/* cgroup v2: one hierarchy, in which processes are born into their cgroup and never moved. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "common/alloc.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

/* Gives the children of `cgroup` the memory controller, and cpuset where there is one. */
static int pass_controllers_down(const char *cgroup, struct err *err)
{
    AUTO_FREE char *offered = cgroupfs_read(cgroup, "cgroup.controllers", err);
    if (!offered)
        return -1;
    if (!cgroupfs_lists(offered, "memory"))
        return err_set(err, 0, "cgroup %s has no memory controller", cgroup);
    const char *wanted = cgroupfs_lists(offered, "cpuset") ? "+memory +cpuset" : "+memory";
    if (cgroupfs_write(cgroup, "cgroup.subtree_control", wanted, err) == 0)
        return 0;
    return err->code == EBUSY ? err_wrap(err, "move the processes of %s to a child", cgroup) : -1;
}

static int prepare(struct err *err)
{
    const char *home = cgroup_tree.home[MEMORY];
    AUTO_FREE char *all_nodes = xstrdup(home);
    AUTO_FREE char *base = xstrdup(dirname(all_nodes));
    if (pass_controllers_down(dirname(base), err) < 0 || cgroupfs_make(all_nodes, err) < 0 ||
        pass_controllers_down(all_nodes, err) < 0 || cgroupfs_make(home, err) < 0)
        return -1;
    return pass_controllers_down(home, err);
}

/* Moving a process waits for an RCU grace period; this does not. */
static pid_t fork_into(const char *cgroup, struct err *err)
{
    AUTO_CLOSE int folder = open(cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return err_set(err, errno, "open %s", cgroup);
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .cgroup = folder,
    };
    pid_t pid = syscall(SYS_clone3, &args, sizeof args);
    return pid < 0 ? err_set(err, errno, "clone3 into %s", cgroup) : pid;
}

static int enter_shepherds(struct err *err)
{
    AUTO_FREE char *shepherds = tree_shepherds_path();
    pid_t pid = fork_into(shepherds, err);
    if (pid > 0)
        _exit(0);
    return pid;
}

/* v1's soft limit says whom to reclaim from first, as memory.low does; memory.high would stall. */
static int make_limited(const char *cgroup, const struct cgroup_limits *limits, struct err *err)
{
    uint64_t memory = limits->memory, soft = limits->memory_soft, both = limits->memory_and_swap;
    if (cgroupfs_make(cgroup, err) < 0 ||
        (memory && cgroupfs_write_number(cgroup, "memory.max", memory, err) < 0) ||
        (soft && cgroupfs_write_number(cgroup, "memory.low", soft, err) < 0) ||
        (both && cgroupfs_write_swap_limit(cgroup, "memory.swap.max", both - memory, err) < 0))
        return -1;
    if (limits->cpus && cgroupfs_write(cgroup, "cpuset.cpus", limits->cpus, err) < 0)
        return err_wrap(err, "confine to cores with the cpuset controller");
    return 0;
}

static int create(struct step_id id, const struct cgroup_limits *job,
                  const struct cgroup_limits *step, struct err *err)
{
    AUTO_FREE char *job_path = tree_job_path(MEMORY, id);
    AUTO_FREE char *step_path = tree_step_path(MEMORY, id);
    const char *wanted = step->cpus ? "+memory +cpuset" : "+memory";
    if (make_limited(job_path, job, err) < 0 ||
        cgroupfs_write(job_path, "cgroup.subtree_control", wanted, err) < 0)
        return -1;
    return make_limited(step_path, step, err);
}

static pid_t fork_task(struct step_id id, struct err *err)
{
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    return fork_into(step, err);
}

static int finish_join(UNUSED struct step_id id, UNUSED struct err *err)
{
    return 0;
}

static void freeze(struct step_id id, bool frozen)
{
    struct err gone;
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    cgroupfs_write_number(step, "cgroup.freeze", frozen, &gone);
}

static int freeze_job(struct step_id id, bool frozen, struct err *err)
{
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    return cgroupfs_write_number(job, "cgroup.freeze", frozen, err);
}

static bool job_is_frozen(struct step_id id)
{
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    return cgroupfs_number(job, "cgroup.freeze", NULL);
}

static int read_oom_kills(struct step_id id, uint64_t *kills, struct err *err)
{
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *events = cgroupfs_read(step, "memory.events", err);
    if (!events)
        return -1;
    *kills = cgroupfs_field(events, "oom_kill");
    return 0;
}

/* The first line, "some", is the time in which at least one process was stalled. */
static uint64_t stalled_us(const char *cgroup)
{
    struct err absent;
    AUTO_FREE char *pressure = cgroupfs_read(cgroup, "memory.pressure", &absent);
    const char *total = pressure ? strstr(pressure, "total=") : NULL;
    return total ? strtoull(total + strlen("total="), NULL, 10) : 0;
}

static uint64_t limit_hits(const char *cgroup)
{
    return cgroupfs_number(cgroup, "memory.events.local", "max");
}

static void read_totals(struct step_id id, struct cgroup_usage *usage)
{
    struct err gone;
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *cpu = cgroupfs_read(step, "cpu.stat", &gone);
    usage->peak = cgroupfs_number(step, "memory.peak", NULL);
    usage->stalled_us = stalled_us(step);
    usage->user_us = cpu ? cgroupfs_field(cpu, "user_usec") : 0;
    usage->system_us = cpu ? cgroupfs_field(cpu, "system_usec") : 0;
}

static int read_memory(struct step_id id, struct cgroup_usage *usage, struct err *err)
{
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *stat = cgroupfs_read(step, "memory.stat", err);
    if (!stat)
        return -1;
    *usage = (struct cgroup_usage){
        .memory = cgroupfs_number(step, "memory.current", NULL),
        .resident = cgroupfs_field(stat, "anon") + cgroupfs_field(stat, "shmem"),
        .major_faults = cgroupfs_field(stat, "pgmajfault"),
    };
    return 0;
}

const struct cgroup_backend cgroup_v2 = {
    .version = 2,
    .freeze_job = freeze_job,
    .job_is_frozen = job_is_frozen,
    .limit_hits = limit_hits,
    .prepare = prepare,
    .enter_shepherds = enter_shepherds,
    .create = create,
    .fork = fork_task,
    .finish_join = finish_join,
    .freeze = freeze,
    .read_oom_kills = read_oom_kills,
    .read_memory = read_memory,
    .read_totals = read_totals,
};
