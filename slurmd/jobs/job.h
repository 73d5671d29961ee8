/* A job id on this node: its runs, their steps, and its prolog and epilog. */
#pragma once

#include "slurmd/controller/controller.h"
#include "slurmd/jobs/job_scripts.h"
#include "slurmd/jobs/step.h"

#include <uthash.h>

/* The job's place in an array, as the controller has it; see array_ids.h. */
struct array_ids {
    enum {
        ARRAY_UNKNOWN,
        ARRAY_ASKED,
        ARRAY_UNANSWERED, /* until the next launch */
        ARRAY_KNOWN
    } state;
    uint32_t job, task;
};

struct job {
    uint32_t id;
    struct local_job local; /* the driver's part, with the runs */
    struct step *steps;
    bool has_waiting_step; /* since it was last poked, which spares a walk over the others */
    struct job_scripts scripts;
    struct array_ids array;
    bool suspended, resume_due;
    ev_timer freezing; /* from a suspension's SIGTSTP to the freeze */
    double kept_until;
    ev_timer timer;
    UT_hash_handle hh;
};

struct job *job_find(uint32_t id);
/* Makes it if need be. A job goes by itself when nothing is left of it. */
struct job *job_get(uint32_t id);
struct job *job_of(struct local_job *local);
struct job *job_first(void);
struct job *job_next(const struct job *job);
/* For as long as a request about it may be under way, though it has no run. */
void job_keep(struct job *job);

/* For a launch under the controller's restart count, which lags once it has forgotten a requeue. */
struct step_id job_name_step(uint32_t id, uint32_t count, uint32_t number);
struct step *job_find_step(const struct job *job, uint32_t restart, uint32_t number);
/* For requests, which name no run. */
struct step *job_find_current_step(uint32_t id, uint32_t number);
/* Whether a run that the controller is past may still have processes. */
bool job_has_past_processes(const struct job *job);

/* For a launch that is to be obeyed. Returns its run, having killed what is left of any other. */
struct run *job_take_launch(struct job *job, const struct run_request *request);
/* When its last run ends: gives up what they hold on the node, apart from their steps. */
void job_release_runs(struct job *job);

/* Call when one of the job's steps has moved on. */
void job_poke(struct job *job);
