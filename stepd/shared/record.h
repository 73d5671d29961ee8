/*
 * One fact about a step, in a journal or on the control channel (docs/maintainer/formats.md).
 * All of this is a released format: never renumber, and add fields only at the end of a payload.
 * A reader fills what an older writer left out with zeroes.
 */
#pragma once

#include "cgroup/witness.h"
#include "common/process.h"
#include "common/snapshot.h"

enum record_type {
    RECORD_ACCEPTED = 1,
    RECORD_TASK_STARTED,
    RECORD_LAUNCH_FAILED,
    RECORD_TASK_ENDED,
    RECORD_OOM_KILL,
    RECORD_STOP,
    RECORD_RESULT,
    RECORD_DELIVERED,
    RECORD_INCIDENT,
    RECORD_SAMPLE,
    RECORD_PLACEMENT,
    RECORD_TASK_IDS,
    RECORD_TASK_MARK,
    RECORD_PROGRESS,
    RECORD_RANKS_DONE,
    RECORD_SNAPSHOT,
    RECORD_MEMORY_FILL,
    RECORD_GPU_HELD,
    RECORD_GPU_USE,
    RECORD_TASK_GPU,
    RECORD_GPU_ERROR,
    RECORD_ENERGY,
    RECORD_TYPE_END,
};

#define NOT_IN_ARRAY UINT32_C(0xfffffffe)

/* Who gets a signal that is sent to a step. SIGKILL is for all in any case. */
enum reach {
    REACH_TASKS,
    REACH_ALL,
    REACH_DESCENDANTS, /* the tasks and their descendants, unless those were reparented */
    REACH_GROUPS,      /* the tasks' process groups */
};

/* OomRetry, for a job that asks for it. The amounts are for this node. */
struct oom_retry {
    uint32_t most_mib;
    uint32_t next_mib; /* 0 if the job has the most already */
    uint32_t cpus;     /* that share it, if the job asks for its memory by the CPU */
};

struct accepted {
    struct step_id id;
    uint32_t uid, gid;
    uint32_t task_count; /* on this node */
    uint32_t array_job, array_task;
    int64_t credential_time;          /* by the controller's clock, in seconds */
    uint64_t job_memory, step_memory; /* the cgroups' limits in bytes; 0 for none */
    uint64_t earlier_limit_hits;      /* of the job's cgroup, before this step */
    uint32_t fingerprint;             /* tells a repeated launch from a reused job id */
    uint32_t kill_wait;               /* seconds from TERM to KILL */
    char boot_id[BOOT_ID_SIZE];
    char name[64];
    uint32_t has_task_epilog;
    uint32_t sample_period; /* seconds; 0 for no samples */
    uint64_t run;           /* Slurm's run id, or 0 if it has none */
    uint32_t oom_kill_step;
    uint16_t reach;
    uint16_t release;  /* the cluster's, as a dialect: it decides the wording of notices */
    uint32_t job_cpus; /* on this node; 0 if it is not known */
    struct oom_retry retry;
    uint64_t has_host;
};

struct task_started {
    uint32_t task;
    int32_t pid;
    uint64_t start_time;
};

enum fault {
    FAULT_USER = 1,
    FAULT_NODE,
    FAULT_SPOOL, /* the node's, and the next job would meet it too */
};

struct launch_failed {
    uint32_t fault;
    int32_t error; /* errno */
    char stage[16];
    char text[256];
};

enum status_source {
    SOURCE_LOST = 1, /* the task is gone and nobody has its status */
    SOURCE_SHEPHERD,
    SOURCE_DAEMON,
    SOURCE_WITNESS,
};

enum {
    TASK_CGROUP_KNOWN = 1,
    TASK_TRAFFIC_KNOWN = 2,
};

/* Of a task and all that it has started. */
struct task_usage {
    uint64_t known;
    uint64_t cpu_us, major_faults, oom_kills;
    uint64_t resident, peak; /* the most bytes in its cgroup, without and with page cache */
    uint64_t virtual;        /* the most bytes of address space, where that is counted */
    uint64_t read, written;  /* bytes, through any descriptor */
};

struct task_ended {
    uint32_t task;
    uint32_t source;
    int32_t status; /* as from waitpid */
    uint32_t reached_exec;
    uint64_t max_rss;
    uint64_t oom_kills; /* the step's count by then; the cgroup's is lost in a reboot */
    struct task_usage usage;
    struct sender sender; /* of the signal that ended it */
};

struct oom_kill {
    uint32_t ordinal; /* from 0 */
    int32_t pid;      /* 0 without the witness, like all that follows */
    uint64_t resident;
    char comm[16];
    uint32_t cause; /* enum oom_cause */
    uint32_t unused;
    uint64_t task_memory, step_memory; /* bytes in the task's cgroup and the step's at the kill */
};

enum stop_reason {
    STOP_CANCEL = 1,
    STOP_TIME_LIMIT,
    STOP_PREEMPT,
    STOP_REQUEUE,
    STOP_NODE_FAIL,
    STOP_ABORT, /* the controller does not know of this run, and wants no report */
    STOP_PREEMPT_AND_REQUEUE,
};

enum stop_force {
    FORCE_TERM = 1, /* CONT and TERM, then KILL after kill_wait */
    FORCE_KILL,
};

struct stop {
    uint32_t reason;
    uint32_t force;
};

enum verdict {
    VERDICT_COMPLETED = 1,
    VERDICT_FAILED,
    VERDICT_SIGNALED,
    VERDICT_OOM,
    VERDICT_CANCELLED,
    VERDICT_TIMEOUT,
    VERDICT_LAUNCH_FAILED,
    VERDICT_ORPHANED,
};

enum {
    NO_STATUS = -1
};

/* Complete in itself, so that it stands even if the records before it are damaged. */
struct result {
    uint32_t verdict;
    int32_t status; /* the worst wait status of any task, or NO_STATUS */
    uint32_t oom_cause;
    uint32_t fault; /* of a failed launch */
    uint32_t reached_limit;
    uint32_t failed_on_files; /* the launch failed for an input or output file */
    uint64_t oom_kills;
    uint64_t peak, peak_resident; /* bytes, with and without page cache */
    uint64_t stalled_us, user_us, system_us, major_faults;
    uint64_t measured; /* as in struct cgroup_usage */
    uint64_t job_peak; /* of the job's cgroup by then, with page cache; 0 if it is not known */
};

/* What became of the result at the controller. */
enum delivery {
    DELIVERY_ACKNOWLEDGED = 1,
    DELIVERY_REQUEUED,
    DELIVERY_HELD,
    DELIVERY_NODE_FAIL,
    DELIVERY_STALE, /* the controller had moved on from this run, so nothing was sent */
};

struct delivered {
    uint64_t how;
};

/* A failure of the node's own software while it had the step. */
enum incident_kind {
    INCIDENT_SHEPHERD_DIED = 1,
    INCIDENT_SHEPHERD_SILENT,
    INCIDENT_DAEMON_WATCHES,
    INCIDENT_DAEMON_RESTARTED,
    INCIDENT_REBOOT,
    INCIDENT_JOURNAL_LOST,
    INCIDENT_RESENT,
    INCIDENT_STREAM_BROKEN,
    INCIDENT_UNKILLABLE,
    INCIDENT_SHUTDOWN,
    INCIDENT_PROLOG_FAILED,
    INCIDENT_HOST_DIED,
    INCIDENT_HOST_HUNG,
    INCIDENT_KIND_END,
};

struct incident {
    uint32_t kind;
    uint32_t count;  /* of this kind, so far */
    char detail[88]; /* that follows the kind's words */
};

enum {
    MAX_SAMPLES = 128
};

struct sample {
    uint64_t ordinal;
    uint64_t memory, resident; /* bytes, with and without page cache */
};

/* Where the node stands in a step that may span several, and where its srun listens. */
struct placement {
    uint32_t node_rank, node_count;
    uint32_t het_component;
    uint16_t dialect;    /* that srun speaks */
    uint16_t reply_port; /* 0 if nobody listens */
    uint64_t has_stream; /* stdio passes through the shepherd */
    char srun_address[48];
};

/* The ranks of the node's tasks in the whole step. */
struct task_ids {
    uint32_t first, count;
    uint32_t ids[32];
};

/* Things that are done once for each task, after its end. */
enum task_mark_kind {
    MARK_EPILOG_DONE = 1,
    MARK_SRUN_TOLD,
    MARK_HOST_TOLD,
    MARK_KIND_END,
};

struct task_mark {
    uint32_t task, kind;
};

/* Things that are done once for a step. */
enum milestone {
    MILESTONE_SRUN_TOLD_OF_START = 1,
    MILESTONE_OUTPUT_SENT,
    MILESTONE_STREAM_CLOSED,
    MILESTONE_TERM_SENT,
    MILESTONE_ARRAY_IDS_DROPPED,
    MILESTONE_HOST_STARTED, /* of an extern step */
    MILESTONE_ONLY_HOST_LEFT,
    MILESTONE_HOST_GONE,
    MILESTONE_END,
};

struct progress {
    uint64_t milestone;
};

/* One measure over some tasks, for accounting. */
struct spread {
    uint64_t known, max, min, total;
    uint32_t max_node, max_task, min_node, min_task;
};

/* Nodes further down the completion tree have finished. */
struct ranks_done {
    uint32_t first, last;
    uint64_t status; /* as the controller takes it */
    uint64_t user_us, system_us;
    struct spread spreads[10];
    uint64_t lacks_energy; /* a node that measures it could not */
};

enum occasion {
    AT_STOP = 1,
    AT_OOM_KILL,
    AT_UNKILLABLE,
    OCCASION_END,
};

enum {
    MAX_SNAPSHOTS = 256, /* of a step's tasks */
    FEW_SNAPSHOTS = 5    /* on the other occasions */
};

struct snapshot {
    uint32_t occasion, ordinal;
    uint32_t task; /* at a stop */
    uint32_t unused;
    struct process_snapshot process;
};

/* What filled the limit at the step's first OOM kill, beside anonymous memory. In bytes. */
struct memory_fill {
    uint64_t limit, shared, cache, kernel;
};

enum {
    GPU_ID_SIZE = 48
};

/* One of the step's GPUs that a vendor's library knows. */
struct gpu_held {
    uint32_t gpu;    /* among those; from 0 */
    uint32_t number; /* among the node's */
    uint64_t memory; /* the card's, in bytes; 0 if it is not known */
    uint64_t is_shared;
    char id[GPU_ID_SIZE], type[48];
};

/* By the step's processes, so far. */
struct gpu_use {
    uint32_t gpu;
    uint32_t samples, load_samples; /* that had its memory, and its load */
    uint32_t unused;
    uint64_t peak;        /* bytes */
    uint64_t percent_sum; /* over the load samples */
};

enum {
    GPU_MEMORY_KNOWN = 1,
    GPU_LOAD_KNOWN = 2,
};

/* The most that a task and all that it started have had at once, over all GPUs. */
struct task_gpu {
    uint32_t task, known;
    uint64_t memory, percent;
};

struct gpu_error {
    uint32_t gpu, xid;
};

enum energy_stage {
    ENERGY_RUNNING = 1,
    ENERGY_MEASURED,
    ENERGY_UNKNOWN,
};

struct energy {
    uint64_t stage;
    int64_t began_us;
    uint64_t era, first_millijoules; /* of the node's meter, then */
    uint64_t joules;
    uint32_t mean_watts, peak_watts;
};

struct record {
    uint32_t checksum; /* CRC-32 of all that follows */
    uint16_t type;
    uint16_t size; /* of the payload */
    int64_t time_us;
    union {
        struct accepted accepted;
        struct task_started task_started;
        struct launch_failed launch_failed;
        struct task_ended task_ended;
        struct oom_kill oom_kill;
        struct stop stop;
        struct result result;
        struct delivered delivered;
        struct incident incident;
        struct sample sample;
        struct placement placement;
        struct task_ids task_ids;
        struct task_mark task_mark;
        struct progress progress;
        struct ranks_done ranks_done;
        struct snapshot snapshot;
        struct memory_fill memory_fill;
        struct gpu_held gpu_held;
        struct gpu_use gpu_use;
        struct task_gpu task_gpu;
        struct gpu_error gpu_error;
        struct energy energy;
    };
};

enum {
    RECORD_HEADER_SIZE = offsetof(struct record, accepted),
    RECORD_MAX_PAYLOAD = 1024
};

/* Sets the size, the checksum and, if it is 0, the time. Returns the length of the encoding. */
size_t record_seal(struct record *record);
/* Reads the record at the start of `bytes`. Returns its length, or 0 if there is no sound one. */
size_t record_parse(const uint8_t *bytes, size_t size, struct record *record);
const char *record_name(enum record_type type);

struct record record_of_failure(enum fault fault, const char *stage, const struct err *err);
