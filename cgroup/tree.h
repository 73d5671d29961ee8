/* Private to cgroup/: where the node's cgroups are, and what differs between v1 and v2. */
#pragma once

#include "cgroup/cgroup.h"

/* On v2, MEMORY stands for the one hierarchy. */
enum controller {
    MEMORY,
    FREEZER,
    CPUACCT,
    CPUSET, /* a step has a cgroup in this one and the next only where it needs one */
    DEVICES,
    N_CONTROLLERS
};
extern const char *const controller_names[N_CONTROLLERS];

/* Reads a count of that very cgroup, and returns as cgroupfs_number does. */
typedef int cgroup_counter(const char *cgroup, uint64_t *count, struct err *err);

struct cgroup_backend {
    int version;
    /* Makes the home and the folder for jobs ready to hold them. */
    int (*prepare)(struct err *err);
    int (*enter_shepherds)(struct err *err);
    int (*create)(struct step_id id, const struct cgroup_limits *job,
                  const struct cgroup_limits *step, struct err *err);
    int (*create_tasks)(struct step_id id, uint32_t count, const struct cgroup_limits *limits,
                        struct err *err);
    pid_t (*fork)(struct step_id id, uint32_t task, struct err *err);
    int (*finish_join)(struct step_id id, uint32_t task, struct err *err);
    void (*freeze)(struct step_id id, bool frozen);
    int (*freeze_job)(struct step_id id, bool frozen, struct err *err);
    int (*read_job_frozen)(struct step_id id, uint64_t *frozen, struct err *err);
    cgroup_counter *read_oom_kills, *read_limit_hits;
    int (*read_memory)(struct step_id id, uint32_t task, struct cgroup_usage *usage,
                       struct err *err);
    /* `stat` is the text of its memory.stat. */
    struct cgroup_fill (*read_fill)(const char *cgroup, const char *stat);
    const char *sum_file, *peak_file;
    /* Adds the peak and the times, as far as they can be had. */
    void (*read_totals)(struct step_id id, uint32_t task, struct cgroup_usage *usage);
};

extern const struct cgroup_backend cgroup_v1, cgroup_v2;

/* A v1 scope is named by its memory cgroup. This is its folder in another hierarchy, or NULL. */
char *v1_scope_folder(const char *scope, const char *hierarchy);
/* Moves a single-threaded process, or for 0 the caller, into it in all hierarchies but memory. */
int v1_enter_scope(const char *scope, pid_t pid, struct err *err);

extern struct cgroup_tree {
    const struct cgroup_backend *backend;
    char *home[N_CONTROLLERS]; /* <base>/drover/<node>; NULL where a controller is not mounted */
    char *jobs[N_CONTROLLERS]; /* Slurm's folder for jobs; NULL in a private tree */
    char *slice;               /* that the scope is started in */
    char *scope;               /* the systemd unit that is the base, if any */
} cgroup_tree;

void tree_clear(void);
int tree_write_note(const char *run_dir, struct err *err);
void tree_remove_note(const char *run_dir);

/* False if the controller is not mounted, or shares its hierarchy with an earlier one. */
bool tree_has_own_hierarchy(enum controller controller);

/* The caller frees these paths. */
char *tree_base_path(void);
char *tree_shepherds_path(void);
char *tree_job_path(enum controller controller, struct step_id id);
char *tree_step_path(enum controller controller, struct step_id id);
/* For WHOLE_STEP, the step's. */
char *tree_task_path(enum controller controller, struct step_id id, uint32_t task);
/* Where the task's processes go: its cgroup if there is one, and else the step's. */
char *tree_leaf_path(enum controller controller, struct step_id id, uint32_t task);
