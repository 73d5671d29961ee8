/* A model of slurmctld. Comments name the function of its source that each part follows. */
#pragma once

#include "tests/simulator/network.h"

enum {
    MAX_STEPS = 3 /* of a run at one time */
};

/* Each time the controller starts a job. A rollback does not undo these. */
struct true_run {
    unsigned serial, submission;
    struct run_name name;
    struct true_run *earlier; /* of any job */
    struct node *script_node; /* once it has taken the launch */
    double began_at;
    double left_at; /* when the controller last ended it, or forgot it */
};

struct true_step {
    struct true_run *run;
    uint32_t number;
    int64_t started;
    double left_at;
};

struct step_record {
    struct true_step *truth; /* NULL for a free slot */
    unsigned waits_for;      /* nodes */
};

struct job_record {
    enum view_state state;
    uint32_t id, uid, script, restart, next_step;
    uint64_t run_id;
    bool is_batch, may_requeue, is_held, is_suspended, is_wide;
    unsigned nodes, completing, prologs; /* a bit for each node */
    struct node *script_node;
    int64_t submitted, started;
    double begin_at, active_at, ended_at;
    uint32_t noted_run;
    struct tally tally;
    struct step_record steps[MAX_STEPS];

    /* For the invariants; saved and rolled back with the rest. */
    unsigned submission;
    struct true_run *run;
    bool lacks_memory;
    uint64_t requeuing_journals;
    unsigned reruns_asked_by[MAX_NODES];
    double cleared_at[MAX_NODES], suspension_at, requeued_at;
    bool is_to_run_soon;
};

struct node_record {
    bool is_down, is_silent, waits_for_admin, has_registered;
    double last_response;
};

struct controller_state {
    struct job_record jobs[MAX_JOBS + 1];
    struct node_record nodes[MAX_NODES];
    uint32_t last_id;
};

extern struct controller {
    struct controller_state state, saved;
    bool is_up, is_save_due;
    struct true_run *last_run;
    unsigned life, submissions, runs;
    double clock_offset, crashed_at, unsaved_since, pinged_at;
} controller;

#define EACH_JOB(job)                                                                              \
    for (struct job_record *job = controller.state.jobs + 1;                                       \
         job <= controller.state.jobs + controller.state.last_id; job++)

/* controller.c: its life, and its watch on the nodes. */
void controller_open(void);
void controller_crash(double outage);
void controller_set_down(int node, double outage);
void controller_ask_for_registrations(void);
void controller_changed(void);
int64_t controller_time(void);
struct call *controller_call(enum call_kind kind, int node, const struct job_record *job);
void controller_take_registration(struct call *call);

/* jobs.c: what users and the scheduler do to jobs. */
void controller_submit(void *unused);
void controller_requeue(uint32_t id, bool is_preempted);
void controller_cancel(uint32_t id);
void controller_suspend(uint32_t id, double length);
void controller_hurry(uint32_t id);
void job_schedule(void *job);
void job_end(struct job_record *job, enum view_state state);
void job_requeue(struct job_record *job, bool is_for_node_failure);
void job_terminate_on(const struct job_record *job, int node, enum call_kind kind);
void job_clear_node(struct job_record *job, int node);
void job_take_prolog(struct job_record *job, int node);
void job_take_answer(struct call *call);
struct step_record *job_find_step(struct job_record *job, uint32_t number);
void job_end_step(struct step_record *step, int node);

/* rpcs.c: what it does with a node's calls. */
void controller_serve(struct call *call);
