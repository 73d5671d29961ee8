/*
 * One interface over cgroup v1 and v2. A process serves one node, so the tree is process-wide:
 *
 *     <base>/drover/<node>/shepherds
 *     <base>/slurm/uid_<uid>/job_<id>/step_<n>/task_<t>         on v1
 *     <slice>/slurmstepd.scope/job_<id>/step_<n>/user/task_<t>  on v2; see places.h
 *
 * Steps are named by id and hold no descriptor. Once the tree is set, any thread may call in.
 */
#pragma once

#include "cgroup/step_id.h"
#include "common/err.h"

#include <sys/types.h>

/* In place of a task's index. */
#define WHOLE_STEP UINT32_MAX
/* The same, for the processes of a step that has no task. */
#define ADOPTED (UINT32_MAX - 1)
/* The same, for all the job's steps. */
#define WHOLE_JOB (UINT32_MAX - 2)

/* What decides the name of the folder for jobs. */
struct cgroup_site {
    bool shares_host;  /* with other nodes, so that the node's name goes into it */
    const char *slice; /* v2 only */
};

/*
 * For the daemon: picks the base, makes the node's folders, and notes the choice in `run_dir`.
 * A base noted there earlier is kept while it exists, since running steps live beneath it.
 * `run_dir` is the node's own. With systemd the base is a scope, kept alive by a scope holder.
 */
int cgroup_tree_create(const char *node, const char *run_dir, struct cgroup_site site,
                       struct err *err);
bool cgroup_tree_has_scope_holder(void);
/*
 * Recreates the scope holder, the scope and the tree, where missing. Blocks on systemd. Returns the
 * holder's pidfd.
 */
int cgroup_tree_keep(struct err *err);
/*
 * Creates a tree that lasts no longer than this process. With systemd on v2, the process
 * moves into a scope of the manager whose socket is in `runtime`: /run, or a user's folder.
 */
int cgroup_tree_create_private(const char *node, const char *run_dir, const char *runtime,
                               struct err *err);
/* For a shepherd: uses the tree that the daemon noted. */
int cgroup_tree_open(const char *run_dir, struct err *err);
/* Removes the node's folders, and the note, if no step or shepherd is left in them. */
void cgroup_tree_remove(const char *run_dir);
/* Kills the steps of the tree noted in `run_dir`, if any, and waits until it can be removed. */
int cgroup_tree_destroy(const char *run_dir, double max_seconds, struct err *err);
/* 1 or 2 */
int cgroup_tree_version(void);
bool cgroup_has_cpuset(void);

struct cgroup_survey {
    int version;
    bool has_cpuset;
    bool limits_swap; /* or the machine has none */
};

/* Looks at what cgroup_tree_create would find, and changes nothing. */
int cgroup_survey(struct cgroup_survey *survey, struct err *err);

/*
 * Moves a new, single-threaded shepherd to its cgroup. On v2 it returns in a new process, and the
 * old one exits 0; so call it before making an event loop or telling anyone the pid.
 */
int cgroup_enter_shepherds(struct err *err);

struct cgroup_limits {
    uint64_t memory;          /* bytes; 0 for no limit */
    uint64_t memory_soft;     /* bytes; 0 for none; v1 only */
    uint64_t memory_and_swap; /* bytes; 0 for no limit */
    int swappiness;           /* -1 to inherit; v1 only */
    const char *cpus;         /* a list such as "0-3,8"; NULL for all */
};

/*
 * Makes the step's cgroup, and the job's if it is missing. May be repeated after a crash. ENOTSUP
 * for a limit that this machine cannot keep.
 */
int cgroup_create(struct step_id id, const struct cgroup_limits *job,
                  const struct cgroup_limits *step, struct err *err);
/*
 * Gives each task a cgroup, or the step one for what it adopts if it has none. They repeat the
 * step's limit on memory, because a runtime looks for its limit no higher than its own cgroup.
 */
int cgroup_create_tasks(struct step_id id, uint32_t count, const struct cgroup_limits *step,
                        struct err *err);
/* Removes an empty step's cgroups, if they exist. EBUSY while a process is left. */
int cgroup_remove(struct step_id id, struct err *err);
/* Removes the job's cgroup, if it exists. EBUSY while a step is left. `id.step` is not used. */
int cgroup_remove_job(struct step_id id, struct err *err);
/* Every step that has a cgroup; the caller frees the array. Removes job cgroups with no step. */
ssize_t cgroup_list(struct step_id **ids, struct err *err);

/*
 * Like fork, for a process with one thread, into the task's cgroup if it has one and else the
 * step's. The child must call cgroup_finish_join first of all. In a program that never forks so,
 * that call alone joins, though on v2 more slowly.
 */
pid_t cgroup_fork(struct step_id id, uint32_t task, struct err *err);
int cgroup_finish_join(struct step_id id, uint32_t task, struct err *err);
/* Moves another process, with all its threads, into the step. */
int cgroup_adopt(struct step_id id, pid_t pid, struct err *err);

/* The step's processes, those in cgroups beneath it too; the caller frees the array. */
ssize_t cgroup_members(struct step_id id, pid_t **pids, struct err *err);
ssize_t cgroup_task_members(struct step_id id, uint32_t task, pid_t **pids, struct err *err);
/*
 * Signals every process of the step, and no other however pids are reused. Returns how many; or
 * logs why some may have been missed, and returns -1.
 */
ssize_t cgroup_signal(struct step_id id, int signal);

/* Stops the step's processes in a way that none can see, or lets them go on. */
void cgroup_freeze_step(struct step_id id, bool frozen);
/* Suspends or resumes all the job's steps, those to come too. `id.step` is not used. */
int cgroup_freeze_job(struct step_id id, bool frozen, struct err *err);
bool cgroup_job_may_be_frozen(struct step_id id);

/* Measurements that not every kernel keeps. Journals hold these bits. */
enum measured {
    MEASURED_PEAK = 1,
    MEASURED_STALL = 2,
    MEASURED_CPU = 4,
};

struct cgroup_usage {
    uint64_t oom_kills;       /* in the step and beneath it: what decides the verdict */
    uint64_t step_limit_hits; /* times a limit in the step forced reclaim */
    uint64_t job_limit_hits;  /* the same for the job, since its cgroup was made */
    uint64_t memory;          /* bytes now, with page cache */
    uint64_t resident;        /* bytes now, anonymous and shared memory only */
    uint64_t peak;            /* bytes, with page cache */
    uint64_t job_peak;        /* the same for the job, so far; 0 if it is not known */
    uint64_t stalled_us;      /* time stalled on memory */
    uint64_t major_faults;
    uint64_t user_us, system_us;
    uint64_t measured; /* a value without its bit is 0 */
};

/* ENOENT, here and below, if the step has no cgroup. */
int cgroup_read_usage(struct step_id id, struct cgroup_usage *usage, struct err *err);
/*
 * Cheaper reads, which also work for one task. The first leaves out the counts of OOM kills and
 * limit hits.
 */
int cgroup_sample(struct step_id id, uint32_t task, struct cgroup_usage *usage, struct err *err);
int cgroup_read_oom_kills(struct step_id id, uint32_t task, uint64_t *kills, struct err *err);
/* As job_limit_hits; 0 if the job has no cgroup yet. `id.step` is not used. */
int cgroup_job_limit_hits(struct step_id id, uint64_t *hits, struct err *err);

/* Bytes that count against a limit on memory. */
struct cgroup_fill {
    uint64_t shared; /* tmpfs too */
    uint64_t cache, anonymous, kernel;
};

/* Whether the parts agree with their sum, as it was read `before` and `after` them. */
bool cgroup_fill_adds_up(const struct cgroup_fill *fill, uint64_t before, uint64_t after);
/* EAGAIN if they do not. */
int cgroup_read_fill(struct step_id id, uint32_t task, struct cgroup_fill *fill, struct err *err);
