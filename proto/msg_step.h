/* Messages about steps and their tasks. Statuses are wait statuses, or SLURM_STATUS_OOM. */
#pragma once

#include "proto/msg_job.h"

/* The global task ids of each node. */
struct task_layout {
    ARRAY_OF(struct u32s);
};

/* Where one component lies in a heterogeneous step. Otherwise NO_VAL32, NULL and no items. */
struct het_layout {
    uint32_t job, offset, step_count, node_offset, task_offset;
    const char *nodes;
    struct task_layout tasks;
    struct u32s task_components;  /* one item for each task of the whole */
    struct u32s step_task_counts; /* of each component; only in newer dialects */
};

struct spank_option {
    uint32_t type;
    const char *name, *value;
};

struct spank_options {
    ARRAY_OF(struct spank_option);
};

/* The user writes all of this but `cred`. */
struct msg_task_launch {
    struct slurm_step id;
    uint32_t flags; /* enum launch_flag */
    uint32_t uid, gid;
    const char *user_name;
    struct u32s gids;

    const char *nodes, *alias_list;
    struct task_layout tasks; /* one item for each of `nodes` */
    struct het_layout het;
    uint32_t task_count, distribution, mpi_plugin;
    uint16_t tasks_per_board, tasks_per_socket, tasks_per_core, tasks_per_tres;
    uint16_t cpus_per_task, threads_per_core, node_cpus, core_spec;
    uint64_t job_memory_mib, step_memory_mib;
    uint16_t cpu_bind_flags, memory_bind_flags, accel_bind_flags;
    const char *cpu_bind, *memory_bind;
    const char *tres_per_task, *tres_bind, *tres_frequency;
    uint32_t cpu_frequency_min, cpu_frequency_max, cpu_governor;

    struct strings argv, env, spank_env;
    struct spank_options spank_options;
    const char *work_dir, *container, *task_prolog, *task_epilog;
    const char *acct_frequency;
    uint32_t profile;
    uint16_t log_level;
    struct x11_forwarding x11;

    const char *stdin_name, *stdout_name, *stderr_name;
    uint8_t open_mode;
    uint8_t oom_kill_step, wants_stepmgr; /* 0 in the dialects that lack them */
    struct u16s reply_ports, io_ports;    /* may be empty */
    union address origin;                 /* srun leaves this empty; see struct frame */

    struct job_cred cred;

    /* Zero in the dialects that lack them. */
    struct cpu_runs task_cpus; /* on each of `nodes`, in place of `cpus_per_task` */
    const char *stepmgr_node;
};

struct msg_tasks_started {
    struct slurm_step id;
    int32_t rc;
    const char *node;
    struct u32s pids, tasks; /* equally long */
};

struct msg_task_exit {
    struct slurm_step id;
    uint32_t status;
    struct u32s tasks;
};

struct msg_signal_tasks {
    struct slurm_step id;
    uint16_t signal; /* or an enum pseudo_signal */
    uint16_t flags;  /* enum signal_flag */
};

struct msg_cancel_step {
    struct slurm_step id;
    uint16_t signal, flags;
};

struct msg_step_complete {
    struct slurm_step id;
    uint32_t first_rank, last_rank; /* of nodes in the step */
    uint32_t status;
    struct acct *acct; /* may be NULL */
    uint8_t for_stepmgr;
};

struct msg_attach {
    struct slurm_step id;
    struct u16s reply_ports, io_ports;
    struct job_cred cred; /* made up by sattach; its signature is only the key for stdio */
};

struct msg_attach_reply {
    int32_t rc;
    const char *node;
    struct u32s tasks, pids; /* all three equally long */
    struct strings programs;
};

struct msg_step_query {
    struct slurm_step id;
};

/* The first of `record_count` steps. A query for one step gets that, or none. */
struct msg_step_info_reply {
    uint32_t record_count;
    struct slurm_step id;
    int64_t started; /* for an interactive or extern step, when its job did */
};

struct msg_step_pids_reply {
    const char *node;
    struct u32s pids;
};

struct msg_step_stat_reply {
    int32_t rc;
    uint32_t task_count;
    struct acct *acct; /* may be NULL */
    const char *node;
    struct u32s pids;
};

struct msg_forward_data {
    const char *socket_path;
    struct bytes data;
};

enum bcast_flag {
    BCAST_FORCE = 0x1,
    BCAST_LAST_BLOCK = 0x2,
    BCAST_LIBRARY = 0x4,
    BCAST_EXECUTABLE = 0x8, /* its libraries follow */
};

enum bcast_compression {
    BCAST_PLAIN = 0,
    BCAST_LZ4 = 2,
};

/* The user writes all of this but `cred`. */
struct msg_file_bcast {
    const char *path;
    uint16_t flags, mode;
    uint32_t uid, gid;
    const char *user_name;
    int64_t accessed, modified; /* 0 unless they are to be preserved */
    uint64_t file_size, offset;
    uint32_t block_number; /* from 1 */
    uint16_t compression;
    uint32_t plain_size;
    struct bytes block;
    struct bcast_cred cred;
    const char *executable; /* whose library this is; only in newer dialects */
};
