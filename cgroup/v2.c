/* cgroup v2: one hierarchy, in which processes are born into their cgroup. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/kernel.h"
#include "common/process.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool born_inside; /* the cgroup that the last fork_into was for */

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

/* Makes the last two folders of the path, and gives their children the controllers. */
static int prepare_folder(const char *cgroup, struct err *err)
{
    AUTO_FREE char *parent = xstrdup(cgroup);
    AUTO_FREE char *base = xstrdup(dirname(parent));
    if (pass_controllers_down(dirname(base), err) < 0 || cgroupfs_make(parent, err) < 0 ||
        pass_controllers_down(parent, err) < 0 || cgroupfs_make(cgroup, err) < 0)
        return -1;
    return pass_controllers_down(cgroup, err);
}

/* A scope of systemd's is both the home's base and the folder for jobs. */
static int prepare(struct err *err)
{
    const char *jobs = cgroup_tree.scope ? NULL : cgroup_tree.jobs[MEMORY];
    if (kernel_check_clone_into_cgroup(err) < 0 ||
        prepare_folder(cgroup_tree.home[MEMORY], err) < 0)
        return -1;
    return jobs ? prepare_folder(jobs, err) : 0;
}

/* Moving a process waits for an RCU grace period; this does not. */
static pid_t clone_into(const char *cgroup, struct err *err)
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

/* Whether the kernel killed the child before it ran at all. Only then is it safe to fork again. */
static bool is_stillborn(pid_t pid, const volatile bool *has_run)
{
    siginfo_t end;
    return child_was_killed(pid) && !*has_run && waitid(P_PID, pid, &end, WEXITED | WNOWAIT) == 0 &&
           !*has_run;
}

/*
 * Some kernels, such as 6.12.100, kill a process that is cloned into a cgroup whose cgroup.kill was
 * ever written. In that case fork plainly, and let the child move itself in arrive_in.
 */
static pid_t fork_into(const char *cgroup, struct err *err)
{
    bool *has_run = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (has_run == MAP_FAILED)
        return err_set(err, errno, "map a page");
    born_inside = true;
    pid_t pid = clone_into(cgroup, err);
    if (pid == 0)
        *has_run = true;
    born_inside = pid <= 0 || !is_stillborn(pid, has_run);
    munmap(has_run, 1);
    if (born_inside)
        return pid;
    waitpid(pid, NULL, 0);
    pid = fork();
    return pid < 0 ? err_set(err, errno, "fork") : pid;
}

static int arrive_in(const char *cgroup, struct err *err)
{
    return born_inside ? 0 : cgroupfs_write(cgroup, "cgroup.procs", "0", err);
}

static int enter_shepherds(struct err *err)
{
    AUTO_FREE char *shepherds = tree_shepherds_path();
    pid_t pid = fork_into(shepherds, err);
    if (pid > 0)
        _exit(0);
    return pid < 0 ? -1 : arrive_in(shepherds, err);
}

/* No soft limit: memory.low is capped by every ancestor's, which is 0, and memory.high stalls. */
static int make_limited(const char *cgroup, const struct cgroup_limits *limits, struct err *err)
{
    uint64_t memory = limits->memory, both = limits->memory_and_swap;
    if (cgroupfs_make(cgroup, err) < 0 ||
        (memory && cgroupfs_write_number(cgroup, "memory.max", memory, err) < 0) ||
        (both && cgroupfs_write_swap_limit(cgroup, "memory.swap.max", both - memory, err) < 0))
        return -1;
    return limits->cpus ? cgroupfs_confine(cgroup, limits->cpus, "cpuset.cpus.effective", err) : 0;
}

static int create(struct step_id id, const struct cgroup_limits *job,
                  const struct cgroup_limits *step, struct err *err)
{
    AUTO_FREE char *job_path = tree_job_path(MEMORY, id);
    AUTO_FREE char *step_path = tree_step_path(MEMORY, id);
    if (make_limited(job_path, job, err) < 0)
        return -1;
    AUTO_FREE char *passed = cgroupfs_read(job_path, "cgroup.subtree_control", err);
    if (!passed)
        return -1;
    /* Passing cpuset down later would reset the affinity of the steps that run already. */
    bool is_first = !cgroupfs_lists(passed, "memory");
    const char *wanted = step->cpus || (is_first && job->cpus) ? "+memory +cpuset" : "+memory";
    if (cgroupfs_write(job_path, "cgroup.subtree_control", wanted, err) < 0)
        return -1;
    return make_limited(step_path, step, err);
}

static int create_tasks(struct step_id id, uint32_t count, const struct cgroup_limits *limits,
                        struct err *err)
{
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *user = xasprintf("%s/user", step);
    if (pass_controllers_down(step, err) < 0 || make_limited(user, limits, err) < 0 ||
        pass_controllers_down(user, err) < 0)
        return -1;
    for (uint32_t i = 0; i < MAX(count, 1); i++) {
        AUTO_FREE char *task = tree_task_path(MEMORY, id, count ? i : ADOPTED);
        if (make_limited(task, limits, err) < 0)
            return -1;
    }
    return 0;
}

static pid_t fork_task(struct step_id id, uint32_t task, struct err *err)
{
    AUTO_FREE char *leaf = tree_leaf_path(MEMORY, id, task);
    return fork_into(leaf, err);
}

static int finish_join(struct step_id id, uint32_t task, struct err *err)
{
    AUTO_FREE char *leaf = tree_leaf_path(MEMORY, id, task);
    return arrive_in(leaf, err);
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

static int read_job_frozen(struct step_id id, uint64_t *frozen, struct err *err)
{
    AUTO_FREE char *job = tree_job_path(MEMORY, id);
    return cgroupfs_number(job, "cgroup.freeze", NULL, frozen, err);
}

static int read_oom_kills(const char *cgroup, uint64_t *kills, struct err *err)
{
    return cgroupfs_number(cgroup, "memory.events.local", "oom_kill", kills, err);
}

static int read_limit_hits(const char *cgroup, uint64_t *hits, struct err *err)
{
    return cgroupfs_number(cgroup, "memory.events.local", "max", hits, err);
}

/* The first line, "some", is the time in which at least one process was stalled. */
static void read_stall(const char *cgroup, struct cgroup_usage *usage)
{
    struct err unknown;
    AUTO_FREE char *pressure = cgroupfs_read(cgroup, "memory.pressure", &unknown);
    const char *total = pressure ? strstr(pressure, "total=") : NULL;
    if (!total)
        return;
    usage->stalled_us = strtoull(total + strlen("total="), NULL, 10);
    usage->measured |= MEASURED_STALL;
}

static void read_cpu_time(const char *cgroup, struct cgroup_usage *usage)
{
    struct err unknown;
    AUTO_FREE char *cpu = cgroupfs_read(cgroup, "cpu.stat", &unknown);
    if (!cpu)
        return;
    usage->user_us = cgroupfs_field(cpu, "user_usec");
    usage->system_us = cgroupfs_field(cpu, "system_usec");
    usage->measured |= MEASURED_CPU;
}

static void read_totals(struct step_id id, uint32_t task, struct cgroup_usage *usage)
{
    struct err unknown;
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    if (cgroupfs_number(cgroup, cgroup_v2.peak_file, NULL, &usage->peak, &unknown) > 0)
        usage->measured |= MEASURED_PEAK;
    read_stall(cgroup, usage);
    read_cpu_time(cgroup, usage);
}

static int read_memory(struct step_id id, uint32_t task, struct cgroup_usage *usage,
                       struct err *err)
{
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    AUTO_FREE char *stat = cgroupfs_read(cgroup, "memory.stat", err);
    if (!stat)
        return -1;
    *usage = (struct cgroup_usage){
        .resident = cgroupfs_field(stat, "anon") + cgroupfs_field(stat, "shmem"),
        .major_faults = cgroupfs_field(stat, "pgmajfault"),
    };
    return cgroupfs_number(cgroup, "memory.current", NULL, &usage->memory, err) > 0 ? 0 : -1;
}

/* Linux has had the sum "kernel" since 5.18. */
static struct cgroup_fill read_fill(UNUSED const char *cgroup, const char *stat)
{
    uint64_t parts = cgroupfs_field(stat, "slab") + cgroupfs_field(stat, "pagetables") +
                     cgroupfs_field(stat, "kernel_stack") + cgroupfs_field(stat, "percpu");
    return (struct cgroup_fill){ cgroupfs_field(stat, "shmem"), cgroupfs_field(stat, "file"),
                                 cgroupfs_field(stat, "anon") + cgroupfs_field(stat, "swapcached") +
                                     cgroupfs_field(stat, "hugetlb"),
                                 MAX(cgroupfs_field(stat, "kernel"), parts) +
                                     cgroupfs_field(stat, "sock") };
}

const struct cgroup_backend cgroup_v2 = {
    .version = 2,
    .freeze_job = freeze_job,
    .read_job_frozen = read_job_frozen,
    .read_limit_hits = read_limit_hits,
    .prepare = prepare,
    .enter_shepherds = enter_shepherds,
    .create = create,
    .create_tasks = create_tasks,
    .fork = fork_task,
    .finish_join = finish_join,
    .freeze = freeze,
    .read_oom_kills = read_oom_kills,
    .read_memory = read_memory,
    .read_fill = read_fill,
    .sum_file = "memory.current",
    .peak_file = "memory.peak",
    .read_totals = read_totals,
};
