/*
 * The step description: what a shepherd needs to launch or adopt a step. The daemon writes it to
 * the run folder: its first two records, then NUL-separated names and values. Unknown names are
 * skipped and absent ones are zero, so one release can adopt another's steps.
 *
 * Some names are not safe to skip, such as one that confines the step. The pair "requires", NAME
 * comes before each of those, and a shepherd or hook that does not know NAME refuses the step.
 */
#pragma once

#include "common/strv.h"
#include "stepd/shared/facts.h"
#include "stepd/shared/surroundings.h"

/* Some of Slurm's levels of logging. */
enum {
    SLURM_LOG_ERROR = 2,
    SLURM_LOG_VERBOSE = 4,
    SLURM_LOG_DEBUG,
};

struct task_spec {
    uint32_t global_id;
    char *input, *output, *error; /* paths, opened as the user; NULL for srun's stream */
    struct strv argv;             /* empty for the step's */
    struct strv env;              /* on top of the step's */
    char *cpus, *memory_nodes;    /* lists such as "0-3,8"; NULL for no binding */
    uint32_t memory_mode;         /* MPOL_* */
    struct strv denied_devices;   /* in place of the step's, unless empty */
    char *binding_report;         /* for stderr, with "{pid}" to be filled in */
    char *container_name;         /* of its folder, which nobody can guess */
};

/* For a step whose placement has a stream. */
struct stream_spec {
    uint32_t port;
    char *key;
    uint32_t unbuffered;
    uint32_t label_width, label_offset; /* the width is 0 for no labels */
    uint32_t pty, columns, rows, window_port;
};

struct step_spec {
    /* Copies, which outlast the loss of the journal. The second has no type for a batch script. */
    struct record accepted, placement;
    char *node;
    char *nodes;       /* of the whole step, as a host list */
    struct strv peers; /* for the daemon: see proto/peers.h */
    char *run_dir;
    char *journal;
    uint32_t witnessed;

    /* These are all 0 for a step of Slurm's. `drover run` sets them. */
    uint32_t plain_command;   /* the task runs as from a shell, with what it inherits */
    uint64_t ignored_signals; /* by a plain command: bit N-1 for signal N */
    uint32_t plain_messages;  /* no process title or line on stderr imitates slurmstepd */
    uint32_t foreground; /* the shepherd keeps its parent's session, and writes to its stderr */
    uint32_t ends_with_daemon; /* no daemon will reconnect, so a hang-up kills the step */

    char *refusal;        /* a feature that the step needs and drover lacks; the user is told */
    char *unknown_option; /* "OPTION:PLUGIN" that no plugin here has; the user is told */
    struct numbers groups;
    struct strv denied_devices; /* see cgroup/devices.h */
    char *work_dir;
    uint32_t login_seconds; /* to load the login environment in; 0 to do without */
    uint32_t append;        /* to output files, rather than truncating them */
    uint32_t log_level;     /* of --slurmd-debug */
    uint32_t umask;
    uint32_t renice;
    int32_t nice;
    uint32_t propagated_limits; /* a bit per RLIMIT_* that SLURM_RLIMIT_* may set unasked */
    uint64_t resident_limit, address_limit; /* bytes; 0 for none */

    struct stream_spec stream;
    char *pmi_socket; /* see slurmd/mpi/mpi.h */
    struct strv task_prologs, task_epilogs;
    char *user_epilog; /* runs before the site's */
    struct host_spec host;
    struct namespace_spec namespace;
    struct user_spec user;
    struct x11_spec x11;
    struct container_spec container;
    struct strv first_command; /* of a job's script: it runs before the site's programs */
    struct strv argv, env;
    struct task_spec *tasks;
    size_t task_count;

    char *unknown_feature; /* set by reading: the first required name that this release lacks */
};

struct task_spec *spec_add_task(struct step_spec *spec);

/* Adds the records with which the step begins. */
void spec_to_facts(struct step_spec *spec, struct facts *facts);

int spec_write(const struct step_spec *spec, const char *path, struct err *err);
int spec_parse(struct step_spec *spec, const char *bytes, size_t size, struct err *err);
int spec_read(struct step_spec *spec, const char *path, struct err *err);

/* Call it before starting any process for the step. The daemon, which only reads, need not. */
int spec_check_features(const struct step_spec *spec, struct err *err);

/* For a shepherd or hook: opens the node's cgroups, and finds the step's among them. */
int spec_open_cgroups(const struct step_spec *spec, struct err *err);

/* Frees the arguments and environments, which are large and serve only the launch. */
void spec_drop_commands(struct step_spec *spec);
void spec_clear(struct step_spec *spec);

/* A step's two files in the run folder, and the folder that holds them. The caller frees. */
char *spec_folder(const char *run_dir);
char *spec_path(const char *run_dir, const char *step_name);
char *spec_socket_path(const char *path_of_spec);
