/* cgroup v1: the same folders in up to five hierarchies, of which only memory is required. */
#include "cgroup/cgroupfs.h"
#include "cgroup/places.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/file.h"

#include <libgen.h>
#include <string.h>

#define SYSTEMD_MOUNTS "/sys/fs/cgroup"

/* Old kernels charge a parent for its children only if asked, and the killer can be turned off. */
static int prepare_memory(const char *cgroup, struct err *err)
{
    uint64_t hierarchical, no_killer;
    if (cgroupfs_number(cgroup, "memory.use_hierarchy", NULL, &hierarchical, err) < 0 ||
        cgroupfs_number(cgroup, "memory.oom_control", "oom_kill_disable", &no_killer, err) < 0 ||
        (!hierarchical && cgroupfs_write(cgroup, "memory.use_hierarchy", "1", err) < 0))
        return -1;
    return no_killer ? cgroupfs_write(cgroup, "memory.oom_control", "0", err) : 0;
}

static int copy_from_parent(const char *cgroup, const char *file, struct err *err)
{
    AUTO_FREE char *parent = xasprintf("%s/..", cgroup);
    AUTO_FREE char *value = cgroupfs_read(parent, file, err);
    return value ? cgroupfs_write(cgroup, file, value, err) : -1;
}

/* A new cpuset is empty. With clone_children, those of jobs and steps start as their parent's. */
static int prepare_cpuset(const char *cgroup, struct err *err)
{
    if (copy_from_parent(cgroup, "cpuset.cpus", err) < 0 ||
        copy_from_parent(cgroup, "cpuset.mems", err) < 0)
        return -1;
    return cgroupfs_write(cgroup, "cgroup.clone_children", "1", err);
}

static int prepare_folder(enum controller controller, const char *cgroup, struct err *err)
{
    if (make_folders(cgroup, 0755, err) < 0)
        return -1;
    if (controller == MEMORY)
        return prepare_memory(cgroup, err);
    return controller == CPUSET ? prepare_cpuset(cgroup, err) : 0;
}

static int prepare(struct err *err)
{
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        const char *home = cgroup_tree.home[each], *jobs = cgroup_tree.jobs[each];
        if (!home || each == DEVICES)
            continue;
        AUTO_FREE char *copy = xstrdup(home);
        if (prepare_folder(each, dirname(copy), err) < 0 || prepare_folder(each, home, err) < 0 ||
            (jobs && prepare_folder(each, jobs, err) < 0))
            return -1;
    }
    return 0;
}

/* Only a thread that moves itself, by writing 0 here, is spared an RCU grace period. */
static int join(const char *cgroup, struct err *err)
{
    return cgroupfs_write(cgroup, "tasks", "0", err);
}

/* A unit's cgroup has the same path in each hierarchy that systemd manages. */
char *v1_scope_folder(const char *scope, const char *hierarchy)
{
    const char *path = scope + strlen(SYSTEMD_MOUNTS "/memory");
    AUTO_FREE char *folder = xasprintf(SYSTEMD_MOUNTS "/%s%s", hierarchy, path);
    return access(folder, F_OK) == 0 ? TAKE(folder) : NULL;
}

/* systemd finds a unit's processes in "systemd" or "unified", and limits them in the others. */
int v1_enter_scope(const char *scope, pid_t pid, struct err *err)
{
    AUTO_CLOSEDIR DIR *mounts = opendir(SYSTEMD_MOUNTS);
    if (!mounts)
        return err_set(err, errno, "list " SYSTEMD_MOUNTS);
    for (struct dirent *entry; (entry = readdir(mounts));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, "memory") == 0)
            continue;
        AUTO_FREE char *folder = v1_scope_folder(scope, entry->d_name);
        const char *file = strcmp(entry->d_name, "unified") == 0 ? "cgroup.procs" : "tasks";
        if (folder && cgroupfs_write_number(folder, file, pid, err) < 0)
            return -1;
    }
    return 0;
}

static int enter_shepherds(struct err *err)
{
    AUTO_FREE char *base = tree_base_path();
    if (cgroup_tree.scope && v1_enter_scope(base, 0, err) < 0)
        return -1;
    AUTO_FREE char *shepherds = tree_shepherds_path();
    return join(shepherds, err);
}

static int limit_memory_and_swap(const char *cgroup, uint64_t memory, uint64_t both,
                                 struct err *err)
{
    /*
     * The kernel demands limit_in_bytes <= memsw.limit_in_bytes. To lower both, write the memory
     * limit first. If that fails with EINVAL they are being raised, so write it last.
     */
    bool lowered = cgroupfs_write_number(cgroup, "memory.limit_in_bytes", memory, err) == 0;
    if (!lowered && (err->code != EINVAL || !both))
        return -1;
    if (both && cgroupfs_write_swap_limit(cgroup, "memory.memsw.limit_in_bytes", both, err) < 0)
        return -1;
    return lowered ? 0 : cgroupfs_write_number(cgroup, "memory.limit_in_bytes", memory, err);
}

static int limit_memory(const char *cgroup, const struct cgroup_limits *limits, struct err *err)
{
    if (limits->memory &&
        limit_memory_and_swap(cgroup, limits->memory, limits->memory_and_swap, err) < 0)
        return -1;
    if (limits->memory_soft &&
        cgroupfs_write_number(cgroup, "memory.soft_limit_in_bytes", limits->memory_soft, err) < 0 &&
        err->code != EOPNOTSUPP) /* a real-time kernel has none */
        return -1;
    if (limits->swappiness >= 0)
        return cgroupfs_write_number(cgroup, "memory.swappiness", limits->swappiness, err);
    return 0;
}

/* Makes a job's or a step's cgroup in every hierarchy, and limits it. */
static int make_limited(char *path_of(enum controller, struct step_id), struct step_id id,
                        const struct cgroup_limits *limits, bool confined, struct err *err)
{
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        if (!cgroup_tree.home[each] || each == DEVICES || (each == CPUSET && !confined))
            continue;
        AUTO_FREE char *cgroup = path_of(each, id);
        if (cgroupfs_make(cgroup, err) < 0 ||
            (each == MEMORY && limit_memory(cgroup, limits, err) < 0) ||
            (each == CPUSET && limits->cpus &&
             cgroupfs_confine(cgroup, limits->cpus, "cpuset.effective_cpus", err) < 0))
            return -1;
    }
    return 0;
}

/*
 * Makes uid_<uid>, which is removed with the user's last job. One that stock slurmd left behind
 * lacks cgroup.clone_children, so its cpuset is prepared each time.
 */
static int prepare_user(struct step_id id, bool confined, struct err *err)
{
    AUTO_FREE char *place = place_of(id);
    for (enum controller each = 0; place && each < N_CONTROLLERS; each++) {
        if (!cgroup_tree.home[each] || each == DEVICES || (each == CPUSET && !confined))
            continue;
        AUTO_FREE char *job = tree_job_path(each, id);
        const char *user = dirname(job);
        if (cgroupfs_make(user, err) < 0 || (each == CPUSET && prepare_cpuset(user, err) < 0))
            return -1;
    }
    return 0;
}

static int create(struct step_id id, const struct cgroup_limits *job,
                  const struct cgroup_limits *step, struct err *err)
{
    bool confined = job->cpus || step->cpus;
    if (confined && !cgroup_tree.home[CPUSET])
        return err_set(err, ENOTSUP, "confine to cores: the cpuset controller is not mounted");
    if (prepare_user(id, confined, err) < 0 ||
        make_limited(tree_job_path, id, job, confined, err) < 0)
        return -1;
    return make_limited(tree_step_path, id, step, confined, err);
}

static int create_tasks(struct step_id id, uint32_t count, const struct cgroup_limits *limits,
                        struct err *err)
{
    for (uint32_t i = 0; i < MAX(count, 1); i++) {
        AUTO_FREE char *memory = tree_task_path(MEMORY, id, i);
        AUTO_FREE char *cpu = cgroup_tree.home[CPUACCT] ? tree_task_path(CPUACCT, id, i) : NULL;
        if (cgroupfs_make(memory, err) < 0 || limit_memory(memory, limits, err) < 0 ||
            (cpu && cgroupfs_make(cpu, err) < 0))
            return -1;
    }
    return 0;
}

static pid_t fork_task(UNUSED struct step_id id, UNUSED uint32_t task, struct err *err)
{
    pid_t pid = fork();
    return pid < 0 ? err_set(err, errno, "fork") : pid;
}

static int finish_join(struct step_id id, uint32_t task, struct err *err)
{
    for (enum controller each = 0; each < N_CONTROLLERS; each++) {
        if (!tree_has_own_hierarchy(each))
            continue;
        AUTO_FREE char *step = tree_leaf_path(each, id, task);
        if (join(step, err) < 0 && !(each >= CPUSET && err->code == ENOENT))
            return -1;
    }
    return 0;
}

static int set_freezer(const char *cgroup, void *state, struct err *err)
{
    return cgroupfs_write(cgroup, "freezer.state", state, err);
}

/* A frozen process does not die here, so thawing includes whatever the job froze by itself. */
static void freeze(struct step_id id, bool frozen)
{
    if (!cgroup_tree.home[FREEZER])
        return;
    AUTO_FREE char *step = tree_step_path(FREEZER, id);
    struct err tried_again; /* with the next kill, for as long as a process is left */
    if (frozen)
        set_freezer(step, "FROZEN", &tried_again);
    else
        cgroupfs_walk(step, set_freezer, "THAWED", &tried_again);
}

static int freeze_job(struct step_id id, bool frozen, struct err *err)
{
    if (!cgroup_tree.home[FREEZER])
        return err_set(err, 0, "the freezer controller is not mounted");
    AUTO_FREE char *job = tree_job_path(FREEZER, id);
    return cgroupfs_write(job, "freezer.state", frozen ? "FROZEN" : "THAWED", err);
}

static int read_job_frozen(struct step_id id, uint64_t *frozen, struct err *err)
{
    *frozen = false;
    AUTO_FREE char *job = cgroup_tree.home[FREEZER] ? tree_job_path(FREEZER, id) : NULL;
    return job ? cgroupfs_number(job, "freezer.self_freezing", NULL, frozen, err) : 0;
}

static int read_oom_kills(const char *cgroup, uint64_t *kills, struct err *err)
{
    return cgroupfs_number(cgroup, "memory.oom_control", "oom_kill", kills, err);
}

/*
 * A failed charge counts in memory.failcnt or in memory.memsw.failcnt, so add them. With equal
 * limits it belongs in memsw, where Linux 6.18 does not count it. A peak that left no room for
 * one huge page of cache then counts as one.
 */
static int read_limit_hits(const char *cgroup, uint64_t *hits, struct err *err)
{
    uint64_t with_swap, peak, limit;
    if (cgroupfs_number(cgroup, "memory.memsw.failcnt", NULL, &with_swap, err) < 0 ||
        cgroupfs_number(cgroup, "memory.memsw.max_usage_in_bytes", NULL, &peak, err) < 0 ||
        cgroupfs_number(cgroup, "memory.memsw.limit_in_bytes", NULL, &limit, err) < 0)
        return -1;
    int found = cgroupfs_number(cgroup, "memory.failcnt", NULL, hits, err);
    *hits += with_swap ?: limit && peak + MIN(2 * MIB, limit / 16) > limit;
    return found;
}

/* The total is exact; its split is sampled at the clock's ticks. */
static void read_cpu_time(struct step_id id, uint32_t task, struct cgroup_usage *usage)
{
    struct err unknown;
    uint64_t total_ns;
    AUTO_FREE char *cgroup = tree_task_path(CPUACCT, id, task);
    AUTO_FREE char *ticks = cgroupfs_read(cgroup, "cpuacct.stat", &unknown);
    if (!ticks || cgroupfs_number(cgroup, "cpuacct.usage", NULL, &total_ns, &unknown) <= 0)
        return;
    uint64_t total_us = total_ns / 1000;
    double user = cgroupfs_field(ticks, "user"), kernel = cgroupfs_field(ticks, "system");
    usage->system_us = kernel > 0 ? total_us * (kernel / (user + kernel)) : 0;
    usage->user_us = total_us - usage->system_us;
    usage->measured |= MEASURED_CPU;
}

static void read_totals(struct step_id id, uint32_t task, struct cgroup_usage *usage)
{
    struct err unknown;
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    if (cgroupfs_number(cgroup, cgroup_v1.peak_file, NULL, &usage->peak, &unknown) > 0)
        usage->measured |= MEASURED_PEAK;
    if (cgroup_tree.home[CPUACCT])
        read_cpu_time(id, task, usage);
}

static int read_memory(struct step_id id, uint32_t task, struct cgroup_usage *usage,
                       struct err *err)
{
    AUTO_FREE char *cgroup = tree_task_path(MEMORY, id, task);
    AUTO_FREE char *stat = cgroupfs_read(cgroup, "memory.stat", err);
    if (!stat)
        return -1;
    *usage = (struct cgroup_usage){
        .resident = cgroupfs_field(stat, "total_rss") + cgroupfs_field(stat, "total_shmem"),
        .major_faults = cgroupfs_field(stat, "total_pgmajfault"),
    };
    return cgroupfs_number(cgroup, "memory.usage_in_bytes", NULL, &usage->memory, err) > 0 ? 0 : -1;
}

static struct cgroup_fill read_fill(const char *cgroup, const char *stat)
{
    struct cgroup_fill fill = { cgroupfs_field(stat, "total_shmem"),
                                cgroupfs_field(stat, "total_cache"),
                                cgroupfs_field(stat, "total_rss") +
                                    cgroupfs_field(stat, "total_swapcached") };
    cgroupfs_number(cgroup, "memory.kmem.usage_in_bytes", NULL, &fill.kernel, &(struct err){ 0 });
    return fill;
}

const struct cgroup_backend cgroup_v1 = {
    .version = 1,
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
    .sum_file = "memory.usage_in_bytes",
    .peak_file = "memory.max_usage_in_bytes",
    .read_totals = read_totals,
};
