/*
 * All that is known about a step: the fold of its records. Adding a record twice changes nothing,
 * so the shepherd, the daemon and the journal agree by replaying to each other what they have.
 */
#pragma once

#include "cgroup/witness.h"
#include "stepd/shared/record.h"

enum {
    MAX_TASKS_PER_STEP = UINT16_MAX,
    MAX_NODES_PER_STEP = 1 << 18,
    MAX_GPUS_PER_STEP = 1024,
    MAX_GPU_ERRORS = 32,
    MAX_VICTIMS = WITNESS_MAX_VICTIMS
};

struct task_facts {
    struct task_started start; /* pid is 0 until then */
    struct task_ended end;     /* source is 0 until then */
    uint32_t global_id;
    struct task_usage sampled; /* by the daemon; not stored */
    struct task_gpu gpu_stored, gpu_sampled;
    bool has_id, marked[MARK_KIND_END];
};

/* The daemon raises `sampled` by itself, and makes a record of it now and then. */
struct gpu_facts {
    struct gpu_held held;
    struct gpu_use stored, sampled;
};

/* All zeroes is "nothing known". Each time is 0 until its record has come. */
struct facts {
    struct accepted accepted;
    struct task_facts *tasks;
    uint32_t tasks_started, tasks_ended, tasks_marked[MARK_KIND_END];
    struct placement placement; /* node_count is 0 for a batch script */
    bool reached[MILESTONE_END];
    uint8_t *rank_is_done; /* for each node, if any below this one has reported */
    uint32_t ranks_done;
    uint64_t sampled[MAX_SAMPLES / 64], peak_resident;
    struct launch_failed *failure;
    bool failed_before_stop;
    struct oom_kill *victims;
    uint32_t victim_count;
    uint64_t oom_kills;
    struct memory_fill fill;
    struct gpu_facts *gpus;
    struct gpu_error *gpu_errors;
    uint32_t gpu_count, gpu_error_count;
    struct energy energy;             /* while it runs, the daemon raises this by itself */
    uint32_t snapshots[OCCASION_END]; /* how many; only the log has them */
    struct stop stop;
    bool stop_interrupted; /* it came while a task still ran */
    struct result result;
    enum delivery delivery;
    uint32_t incidents[INCIDENT_KIND_END];
    int64_t accepted_us, started_us, ended_us, stop_us, term_us, shutdown_us, result_us,
        delivered_us;

    uint8_t *log; /* the records that were news, encoded */
    size_t log_size;
};

/* Seals the record and folds it in. Returns whether it was news. */
bool facts_add(struct facts *facts, struct record *record);
void facts_add_all(struct facts *to, const struct facts *from);

/* Walks encoded records: while (records_next(&cursor, &record)). Stops at anything unsound. */
struct record_cursor {
    const uint8_t *at;
    size_t left;
};
bool records_next(struct record_cursor *cursor, struct record *record);

/* Whether every task has ended. A step without tasks lasts until it is stopped. */
bool facts_tasks_over(const struct facts *facts);
/* Whether the step has a host that is yet to make its last calls. */
bool facts_await_host(const struct facts *facts);
/* Whether it has its result, and no stream that still needs a shepherd. */
bool facts_finished(const struct facts *facts);
/* Whether the controller had no use for the step while it ran, and so wants no report. */
bool facts_aborted(const struct facts *facts);
/* The limit that binds the step, in bytes; 0 for none. */
uint64_t facts_memory_limit(const struct facts *facts);
/* Whether `energy` has figures, so far or for good. */
bool facts_know_energy(const struct facts *facts);
bool facts_pid_is_task(const struct facts *facts, pid_t pid);

/* A task's number in the whole step. */
uint32_t facts_rank_of(const struct facts *facts, uint32_t task);

void facts_clear(struct facts *facts);

#define AUTO_FACTS __attribute__((cleanup(facts_clear)))
