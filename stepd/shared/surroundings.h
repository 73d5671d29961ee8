/* The parts of a step description for what a site puts around a job. Each is zero where unused. */
#pragma once

#include "common/strv.h"

struct numbers {
    uint32_t *items;
    size_t count;
};

/* The SPANK plugins. */
struct stack_spec {
    struct strv plugins; /* as in plugstack.conf: "required x.so word word" */
    char *folders;       /* in which they are sought: glob patterns with : between them */
    char *slurm_conf;
    uint32_t log_level; /* enum log_level */
};

struct host_spec {
    char *program;
    struct stack_spec stack;
    struct strv options; /* of srun, in pairs: "OPTION:PLUGIN", and "=VALUE" or "" */
    uint32_t uses_pam;
    uint32_t enters_namespace; /* before user_init */

    /* What plugins may ask for, and the description lacks elsewhere. */
    uint32_t node_count, task_count, cpus, cpus_per_task, restart_count;
    uint64_t job_mib, step_mib;
    char *job_cores, *step_cores;
};

enum namespace_work {
    NAMESPACE_MAKE = 1,
    NAMESPACE_REMOVE,
    NAMESPACE_SWEEP, /* removes those of all jobs that are not spared */
};

#define BACKED_BY_TMPFS "tmpfs"

struct namespace_spec {
    /* For a step. */
    char *pin;            /* see stepd/shared/namespace.h */
    uint32_t wraps_steps; /* so that even a task's files are opened inside */

    /* For a hook. */
    uint32_t work;
    char *base;
    uint32_t makes_base, is_shared, has_several_pins, has_own_pids, has_own_users;
    /* For each private folder: its path; a base of its own, BACKED_BY_TMPFS or ""; its options. */
    struct strv folders, backings, options;
    char *init_script, *clone_script, *clone_epilog, *user_script;
    uint32_t script_seconds, epilog_seconds;
    struct numbers spared;
};

/* As the controller knows the user. Only nss_slurm needs more than the name. */
struct user_spec {
    char *name, *gecos, *home, *shell;
    struct strv group_names;
};

/* For an extern step. */
struct x11_spec {
    uint32_t display;
    char *authority; /* empty for that in a home which the controller has not named */
    uint32_t is_at_home;
    char *cookie, *client, *target;
    uint32_t client_port, target_port;
};

enum env_file {
    ENV_FILE_NONE,
    ENV_FILE_WITH_NULS,
    ENV_FILE_WITH_LINES,
};

/* The user's bundle, and oci.conf. */
struct container_spec {
    char *bundle;
    char *parent, *usual_parent, *mount_point;
    char *run, *create, *start, *query, *kill, *delete;
    char *hidden_variables, *hidden_from_runtime; /* regular expressions */
    char *disabled_hooks;
    uint32_t env_file, ignores_config, keeps_files;
};
