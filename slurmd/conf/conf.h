/* slurm.conf and the files beside it, as one node sees them. See man/drover-slurmd.8. */
#pragma once

#include "cgroup/cgroup.h"
#include "common/err.h"
#include "common/log.h"
#include "common/strv.h"
#include "proto/auth.h"
#include "proto/msg_node.h"
#include "slurmd/conf/clock_wish.h"
#include "slurmd/conf/gres.h"
#include "slurmd/conf/surroundings.h"

#define CONF_USUAL_PATH "/etc/slurm/slurm.conf"
/* On a configless node: where commands look, and the folder in the spool that is linked there. */
#define CONF_CACHED_PATH "/run/slurm/conf/slurm.conf"
#define CONF_CACHE_FOLDER "conf-cache"

/* A number that the files leave out and that has no default. */
#define CONF_UNSET UINT32_MAX

/* Before this release, only the last Prolog line counts, and the last Epilog line. */
#define CONF_SCRIPTS_ADD_UP V24_05

struct cpu_layout {
    uint32_t cpus;
    uint32_t boards;
    uint32_t sockets; /* on all boards together */
    uint32_t cores;   /* per socket */
    uint32_t threads; /* per core */
};

/* Where a node listens. `address` is a name or a numeric address, not yet resolved. */
struct conf_node {
    const char *name;
    const char *host;
    const char *address;
    uint16_t port;
    bool may_move; /* a cloud, future or dynamic node: the controller knows its address */
};

/* Which node to read the files as. Any text may be NULL. */
struct node_choice {
    const char *name; /* else it is found by the host's name */
    enum dynamic_kind dynamic;
    const char *settings;   /* --conf, for a new node */
    const char *parameters; /* which add to SlurmdParameters */
    bool only_told_gpus;    /* a new node adds none that it finds, as before Slurm 26.05 */
};

struct conf_feature {
    const char *name, *helper;
    bool needs_reboot;
};

struct conf_power_action {
    const char *name, *command;
};

struct conf_controller {
    const char *name;
    const char *address;
};

/*
 * A setting in use that drover does not support or does not know; or a slip, which is a mistake in
 * the file that Slurm tolerates.
 */
struct conf_finding {
    const char *key;
    const char *value;
    const char *file;
    unsigned line;
    const char *reason;
    bool fatal;               /* the daemon must not start */
    enum dialect only_before; /* the release from which the slip is valid; or 0 */
};

enum orphan_policy {
    ORPHAN_REQUEUE,
    ORPHAN_HOLD,
    ORPHAN_FAIL,
};

enum node_oom_policy {
    NODE_OOM_REPORT,
    NODE_OOM_REQUEUE,
};

struct conf_cgroup {
    bool constrain_cores; /* these three only where TaskPlugin names task/cgroup */
    bool constrain_ram;
    bool constrain_swap;
    float allowed_ram_percent;
    float allowed_swap_percent;
    float max_ram_percent;
    float max_swap_percent;
    uint64_t min_ram_mib;
    uint32_t swappiness; /* 0 to 100, or CONF_UNSET */
    bool job_id_paths;
    const char *slice;
};

/* Strings live until conf_free. Paths have %n and %h filled in. Times are in seconds. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, grouped by topic */
struct conf {
    const char *path; /* of slurm.conf; absolute */
    uint32_t hash;    /* as the controller computes it */
    const char *cluster_name;

    struct conf_controller *controllers; /* the primary, then the backups */
    size_t controller_count;
    const char *controller_address; /* SlurmctldAddr: follows the active controller; or NULL */
    uint16_t controller_port;       /* the first of the range */
    uint16_t controller_port_count;

    uid_t slurm_uid;
    enum auth_type auth_type, cred_type;
    bool no_sack, sends_identities; /* disable_sack and use_client_ids */
    const char *munge_socket;       /* NULL for MUNGE's default */
    uint32_t auth_ttl;              /* 0 for the AuthType's default */
    uint32_t cred_expire;

    struct conf_node node;         /* this node */
    const char *host;              /* this machine's short name */
    const char *node_line;         /* that a new dynamic node registers with; or NULL */
    const char *line_without_gpus; /* the same before found ones were added; or NULL */
    const char *topology_address, *topology_pattern;
    struct cpu_layout layout; /* as its NodeName line has it */
    uint64_t real_memory_mib;
    uint32_t tmp_disk_mib;
    bool *reserved_cores; /* for each core of `layout`; NULL if jobs may have them all */
    uint64_t reserved_memory_mib;
    const char *max_memory_per_cpu, *max_memory_per_node;
    struct strv partition_memory; /* NAME=cMIB for each CPU, or NAME=nMIB for each node */
    bool daemon_avoids_reserved;  /* SlurmdOffSpec */
    bool shares_host;             /* slurm.conf puts other nodes on the same host */

    const char *spool_dir;
    const char *spool_pattern; /* the same with %n and %h left in, for other nodes to fill */
    const char *pid_file;
    const char *log_file; /* or NULL */
    const char *tmp_fs;
    enum log_level log_level;

    uint32_t kill_wait;
    uint32_t suspend_grace;
    uint32_t message_timeout;
    uint32_t tcp_timeout;
    uint32_t slurmd_timeout;
    uint32_t tree_width;
    uint32_t max_tasks_per_node;

    bool look_up_users; /* disable_send_gids: credentials hold no names or groups */
    bool tree_width_given;
    bool job_file_append;
    uint32_t propagate_priority; /* PropagatePrioProcess: 0, 1 or 2 */
    uint32_t propagate_limits;   /* bit (1 << RLIMIT_*) for each limit that jobs bring along */
    uint32_t vsize_factor;       /* percent; 0 for no limit */
    bool accounting;             /* JobAcctGatherType names a plugin */
    bool accounts_by_process;    /* and that is jobacct_gather/linux */
    uint32_t accounting_period;  /* 0 to sample only at the end */
    bool no_gpu_accounting;
    bool rapl_energy, gpu_energy;
    uint32_t node_energy_period;  /* 0 if the controller does not ask */
    struct gpu_clocks gpu_clocks; /* GpuFreqDef */
    uint32_t cpu_governor;        /* CpuFreqDef; or 0 */
    uint32_t cpu_governors;       /* that users may ask for */
    bool batch_sets_cpu_clock, interactive_sets_cpu_clock;
    bool task_cgroup;
    bool task_affinity;
    bool autobind_threads; /* TaskPluginParam=Autobind= */
    bool autobind_cores;
    bool autobind_sockets;
    bool block_within_node;    /* CR_CORE_DEFAULT_DIST_BLOCK */
    bool cores_are_consumable; /* select/cons_res or select/cons_tres */
    bool select_linear;        /* with neither, the release has a default */
    bool pack_nodes;           /* CR_Pack_Nodes */
    bool gang_scheduling;
    bool signal_descendants; /* proctrack/linuxproc */
    bool signal_groups;      /* proctrack/pgid */
    bool signal_children;    /* SignalChildrenProcesses */
    const char *task_prolog; /* or NULL */
    const char *task_epilog; /* or NULL */

    /* The site's programs. Each may be absent: an empty list, or NULL. */
    struct strv prolog; /* paths or glob patterns, in the order of the files */
    struct strv epilog;
    uint32_t prolog_timeout; /* 0 for none */
    uint32_t epilog_timeout;
    bool prolog_alloc;   /* PrologFlags=Alloc, or a flag that implies it */
    bool prolog_contain; /* PrologFlags=Contain: each job has an extern step */
    bool prolog_in_job;  /* PrologFlags=RunInJob: the prolog runs in that step */
    bool prolog_no_hold;
    bool prolog_serial;
    bool no_hold_on_prolog_fail; /* of SchedulerParameters */
    const char *health_check_program;
    uint32_t health_check_interval;
    uint32_t health_check_timeout;
    bool health_check_start_only; /* these two of HealthCheckNodeState */
    bool health_check_reboot_only;
    const char *reboot_program;
    bool stops_after_reboot; /* shutdown_on_reboot */
    struct conf_power_action *power_actions;
    size_t power_action_count;
    struct conf_feature *features; /* of helpers.conf */
    size_t feature_count;
    uint32_t helper_timeout;
    const char *unkillable_program;
    uint32_t unkillable_timeout; /* or CONF_UNSET */
    uint32_t get_env_timeout;

    /* SlurmdParameters */
    bool config_overrides;
    bool l3cache_as_socket;
    bool numa_node_as_socket;

    /* CommunicationParameters */
    bool ipv4;
    bool ipv6;
    bool bind_node_address; /* NoInAddrAny: listen on the node's address alone */
    bool no_address_cache;  /* NoAddrCache: resolve a name at each use */
    bool no_http;

    bool has_metrics, has_private_metrics; /* the second if they need a login, which drover lacks */

    struct conf_cgroup cgroup;
    struct conf_gres gres;

    /* What goes around a job. */
    struct strv plugins; /* see struct stack_spec */
    const char *plugin_folders;
    bool contains_plugins; /* contain_spank */
    bool uses_pam, serves_nss;
    bool forwards_x11, x11_at_home;
    struct conf_namespace namespace;
    struct conf_oci oci;
    const char *pmix_variables, *pmix_folder; /* of mpi.conf; or NULL */
    uint32_t pmix_timeout;

    /* drover.conf */
    enum orphan_policy orphan_policy;
    uint32_t orphan_retries;
    enum node_oom_policy node_oom_policy;
    bool oom_retry, witness;
    uint64_t journal_max_age;
    uint64_t journal_max_bytes;
    const char *oom_program; /* or NULL */
    uint32_t oom_program_timeout;
    const char *pmix_library; /* NULL for the one that the dynamic linker finds */

    struct conf_finding *findings;
    size_t finding_count;
    struct conf_finding *slips; /* mistakes that slurmd passes over too, and how they are read */
    size_t slip_count;

    struct node_table *nodes; /* for conf_find_node */
    struct obstack *strings;
};

/*
 * Reads slurm.conf and the optional files beside it, or returns NULL. A NULL `slurm_conf_path`
 * means SLURM_CONF, then Slurm's usual places; a NULL `node_name` finds the node by host name.
 * Fatal findings are not errors here: the caller decides. The result is never written again, so
 * any thread may read it.
 */
struct conf *conf_load(const char *slurm_conf_path, const char *node_name, struct err *err);
struct conf *conf_load_as(const char *slurm_conf_path, const struct node_choice *choice,
                          struct err *err);
/* slurm.conf alone, on a machine that is no node. */
struct conf *conf_load_for_client(struct err *err);
void conf_free(struct conf *conf);

/* Whether a NULL path leads to a slurm.conf of the node's own, rather than to a cached one. */
bool conf_is_local(void);

/* Fails with the first finding that is fatal. */
int conf_check_findings(const struct conf *conf, struct err *err);

/* For the daemon's --parameters, which add to SlurmdParameters. */
void conf_add_parameters(struct conf *conf, const char *words);

/* What settings mean under a release. */
bool conf_cores_are_consumable(const struct conf *conf, enum dialect release);
uint32_t conf_unkillable_timeout(const struct conf *conf, enum dialect release);
/* `lines` is `prolog` or `epilog`. */
void conf_add_scripts(struct strv *to, const struct strv *lines, enum dialect release);

/* Between Slurm's numbers for SlurmdDebug and drover's levels. */
enum log_level conf_log_level(uint32_t number);
uint16_t conf_log_number(enum log_level level);

struct auth_options conf_auth_options(const struct conf *conf, struct token_keys *keys);
bool conf_needs_keys(const struct conf *conf);

/* Each returns NULL for a name that this node lacks. An action is a command, of words. */
const struct conf_feature *conf_find_feature(const struct conf *conf, const char *name);
const char *conf_find_power_action(const struct conf *conf, const char *name);

/* Any node of the cluster, or NULL. */
const struct conf_node *conf_find_node(const struct conf *conf, const char *name);

/*
 * The limits that task/cgroup would set for `allocated_mib` (0: the whole node) on a node whose
 * hardware has `node_mib`. `cpus` is left NULL.
 */
struct cgroup_limits conf_memory_limits(const struct conf *conf, uint64_t node_mib,
                                        uint64_t allocated_mib);
/* The most MiB that the partition and the node let a job with so many CPUs have here. */
uint64_t conf_most_memory(const struct conf *conf, const char *partition, uint32_t cpus);
