/* Messages about whole jobs. Times are seconds since the epoch, and statuses are wait statuses. */
#pragma once

#include "proto/acct.h"
#include "proto/codes.h"
#include "proto/cred.h"

struct msg_batch_launch {
    uint32_t job;
    uint32_t het_job;               /* 0 or NO_VAL32 if none */
    uint32_t array_job, array_task; /* the task is NO_VAL32 if this is no array */
    uint16_t restart_count;

    uint32_t uid, gid;
    const char *user_name; /* the controller may leave these two empty: see `cred` */
    struct u32s gids;
    const char *partition, *account, *qos, *reservation;

    const char *nodes, *alias_list;
    struct cpu_runs cpus;
    uint32_t task_count;
    uint16_t cpus_per_task, core_spec;
    uint8_t overcommit;
    uint64_t requested_memory_mib; /* may have MEMORY_PER_CPU set */
    uint64_t job_memory_mib;
    uint16_t cpu_bind_flags;
    const char *cpu_bind, *tres_bind, *tres_frequency;

    const char *script, *work_dir, *container;
    struct strings argv, env, spank_env;
    const char *stdin_name, *stdout_name, *stderr_name;
    uint8_t open_mode;
    uint8_t oom_kill_step, wants_stepmgr; /* 0 in the dialects that lack them */
    const char *acct_frequency;
    uint32_t profile;
    uint32_t cpu_frequency_min, cpu_frequency_max, cpu_governor; /* 0 in older dialects */
    const char *tres_per_task;                                   /* NULL in older dialects */

    struct job_cred cred; /* its id has the run id */
};

struct msg_batch_complete {
    uint32_t job, uid;
    uint32_t status; /* or SLURM_STATUS_OOM */
    int32_t node_rc; /* nearly any code but RC_OK drains the node */
    const char *node;
    struct acct *acct; /* may be NULL */
    uint64_t run;
};

struct x11_forwarding {
    uint16_t flags; /* 0 if it is not asked for */
    const char *alloc_host, *cookie, *target;
    uint16_t alloc_port, target_port;
};

/* The connection that brings this then carries an X client's bytes. */
struct msg_x11_client {
    uint32_t job;
    uint16_t port;
    const char *target;
    uint64_t run;
};

struct msg_prolog_launch {
    uint32_t job, het_job;
    uint32_t uid, gid;
    const char *user_name;
    const char *nodes, *alias_list;
    const char *work_dir, *stdout_name, *stderr_name;
    struct strings spank_env;
    struct gres_list gres;
    struct x11_forwarding x11;
    struct job_cred cred;
    uint8_t wants_stepmgr;
};

struct msg_prolog_complete {
    uint32_t job;
    int32_t rc;
    const char *node;
    uint64_t run;
};

struct msg_kill_job {
    struct slurm_step id;
    uint32_t het_job;
    uint32_t job_state;
    uint32_t uid, gid;
    int64_t started;
    int64_t revoked; /* credentials made until then are void */
    uint32_t status, derived_status;
    const char *nodes, *work_dir, *details;
    struct strings spank_env;
    struct gres_list gres;
    struct job_cred *cred; /* may be NULL */
};

struct msg_epilog_complete {
    uint32_t job;
    int32_t rc; /* any code but RC_OK drains the node */
    const char *node;
    uint64_t run;
};

struct msg_requeue {
    uint32_t job;
    /*
     * enum slurm_job_flag. Set SLURM_JOB_RUNNING, or REQUEST_JOB_REQUEUE also requeues a job that
     * has finished.
     */
    uint32_t flags;
    uint64_t run;
};

enum suspend_operation {
    OPERATION_SUSPEND,
    OPERATION_RESUME,
};

struct msg_suspend {
    uint32_t job;
    uint16_t operation;
    uint16_t core_spec;
    uint8_t indefinite; /* by an administrator, not by gang scheduling */
    uint64_t run;
};

struct msg_notify {
    struct slurm_step id;
    const char *text;
};

struct msg_resize_memory {
    struct slurm_step id;
    uint64_t memory_mib;
    uint8_t wants_report; /* a MSG_MEMORY_RESIZED, rather than the outcome in the reply */
};

struct msg_memory_resized {
    struct slurm_step id;
    const char *node;
    uint64_t memory_mib;
    int32_t rc;
};

/* Start from MSG_UPDATE_JOB_UNSET. */
struct msg_update_job {
    uint32_t job;
    const char *admin_comment;
    int64_t begin_time;
    uint16_t requeue;
    uint32_t select_plugin; /* enum select_plugin; the controller must have it installed */
    uint64_t memory_mib;    /* may have MEMORY_PER_CPU set */
    uint32_t priority;      /* 0 holds the job */
    /* Whose rights root's request has. 22.05 reads the second, whose "nobody" is another number. */
    uint32_t acting_uid, early_acting_uid;
    uint64_t run;
};

#define SLURM_NO_ONE 99 /* an unset user or group, from 23.02 on */

#define MSG_UPDATE_JOB_UNSET                                                                       \
    ((struct msg_update_job){ .job = NO_VAL32,                                                     \
                              .requeue = NO_VAL16,                                                 \
                              .select_plugin = SELECT_CONS_TRES,                                   \
                              .memory_mib = NO_VAL64,                                              \
                              .priority = NO_VAL32,                                                \
                              .acting_uid = SLURM_NO_ONE,                                          \
                              .early_acting_uid = NO_VAL32 })

struct msg_job_info {
    uint32_t job;
    uint64_t run; /* 0 asks for the current one */
};

/*
 * The first of `record_count` jobs. That is the job asked for, and its array's other tasks or its
 * heterogeneous components follow. But once the controller has forgotten a job whose id also names
 * an array, the reply starts with another task: compare `job`.
 */
struct msg_job_info_reply {
    uint32_t record_count;
    uint32_t job, array_job, array_task, het_job, het_offset;
    uint32_t uid;
    uint32_t state; /* SLURM_JOB_BASE() and enum slurm_job_flag */
    uint32_t status;
    uint16_t is_batch, requeue, restart_count;
    int64_t submitted, started, ended; /* a requeue renews `submitted` */
    const char *nodes, *batch_host, *admin_comment;
    uint64_t run;
    uint8_t has_details; /* for the table: without them, `requeue` and `submitted` are 0 */
};
