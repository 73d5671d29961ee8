/*
 * A step, as the daemon has it. Callbacks only add facts and call step_poke; step_advance
 * then does whatever is due, so it does not matter in which order things happened, or whether
 * they happened before a restart.
 */
#pragma once

#include "common/strv.h"
#include "proto/msg.h"
#include "slurmd/jobs/fd_store.h"
#include "slurmd/jobs/step_links.h"
#include "slurmd/jobs/supervisor.h"
#include "slurmd/reconcile/run.h"

enum step_phase {
    STEP_PREPARING, /* its journal is being made, and the request answered */
    STEP_WAITING,   /* for an earlier run of the job to end, and for the prolog */
    STEP_ACTIVE,
};

/* Of its result. */
enum report_stage {
    RESULT_UNREPORTED,
    RESULT_COMPLETING, /* with the step's other nodes */
    RESULT_REPORTED,   /* to the driver, or to another node */
};

struct step {
    struct step_id id;
    struct job *job;
    struct run *run;
    struct step *prev, *next; /* in the job */
    struct facts facts;
    enum step_phase phase;
    struct supervisor supervisor;
    struct strv notices; /* that wait for a shepherd */
    bool end_announced;  /* its stderr has had the line that says why it is stopped */

    /* The journal, while the daemon is its writer. */
    bool merge_due, merging, journal_failed;
    bool result_synced; /* by a shepherd, so that the daemon need not */

    ev_periodic sampler;
    struct limit_watch *limit_watch;
    const struct census *census; /* that is under way */
    uint64_t counted_cpu_us;     /* as of the last */
    ev_timer unkillable;
    bool had_last_kill;
    uint32_t samples_taken, samples_kept;
    bool is_on_gpus; /* it runs, and has some that can be sampled */
    bool ran_without_meter;
    struct claim *claim;         /* on frequencies; or NULL */
    struct task_epilog *epilogs; /* that run now */
    struct host_tie *host;       /* while the daemon has to do with it */
    struct known_user *user;     /* once nss_slurm has asked */
    struct fd_store fd_store;
    struct srun_link srun;
    struct completion completion;
    struct strv nodes, peers; /* from its description, once another node is called */

    double arrived_at;    /* of its launch, by the monotonic clock */
    uint64_t accepted_in; /* the driver's epoch then */
    uint64_t launched_in; /* the driver's epoch in which the controller is known to have it */
    enum report_stage stage;
    enum delivery delivery; /* that is yet to be recorded */
    bool is_lost;           /* it has made a REPORT_LOST_STEP */
    double srun_held_until; /* once it has taken its job along; else 0 */
    bool killed_for_oom;
    uint64_t descriptors; /* that are set aside for it */
    bool cleaned_up;
    ev_timer poke;
};

/* The layers above, which main() sets. */
extern struct step_watchers {
    void (*advance)(struct step *step); /* from the loop, after step_poke */
    void (*note_record)(const struct step *step, const struct record *record);
} step_watchers;

/* Takes over `facts`, which must include the accepted record. */
struct step *step_new(struct facts *facts, struct run *run);
/* Gives up the step's share of step_descriptors, once it needs no more. */
void step_release_descriptors(struct step *step);
void step_free(struct step *step);
/* Or NULL. */
struct step *step_find(struct step_id id);
size_t step_count(void);
/* How many the steps may need in all. */
uint64_t step_descriptors(void);

/* Something that the daemon itself has found or decided. The shepherd or the journal gets it. */
void step_record(struct step *step, struct record *record);
/* Something that the shepherd or the journal already has. */
void step_learn(struct step *step, struct record *record);
void step_mark_task(struct step *step, uint32_t task, enum task_mark_kind kind);
void step_reach(struct step *step, enum milestone milestone);
void step_incident(struct step *step, enum incident_kind kind);
/* The launch failed on the node's side, before there was a shepherd. */
void step_fail_launch(struct step *step, enum fault fault, const char *stage,
                      const struct err *err);

void step_stop(struct step *step, enum stop_reason reason, enum stop_force force);
/* A line for the step's stderr. */
void step_notice(struct step *step, const char *line);

void step_poke(struct step *step);

/* The node has seen the controller go on to another run. */
bool step_is_past(const struct step *step);
bool step_run_is_over(const struct step *step);

/* A report that names the step, for step_report once the rest is filled in. */
struct report step_report_of(const struct step *step, enum report_kind kind);
void step_report(struct step *step, const struct report *report);
/* Has the controller signal the step on all its nodes. `leader` is 0 for the step's own job. */
void step_cancel_everywhere(struct step *step, uint32_t leader, int number, uint16_t flags);

/* Fills in `nodes` and `peers`. They stay empty if the description is gone, as after a reboot. */
void step_read_nodes(struct step *step);

struct slurm_step slurm_id_of(const struct facts *facts);
struct slurm_step step_slurm_id(const struct step *step);
/* The caller frees it. */
char *step_spec_path(struct step_id id);
