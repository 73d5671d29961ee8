/*
 * The prolog and the epilog: each runs once for a run of a job, before its steps and after them.
 * Besides the site's programs, they call its plugins, and make and remove the run's namespace.
 */
#pragma once

#include "proto/msg_job.h"
#include "slurmd/reconcile/run.h"
#include "slurmd/scripts/environment.h"
#include "slurmd/scripts/script.h"

struct job;
struct step;

struct job_scripts {
    struct script prolog, epilog;
    struct run *prolog_run, *epilog_run; /* whose they are; NULL with SCRIPT_NONE */
    struct run *unended_run; /* that the next has followed with no termination between */
    bool owes_report;        /* the controller waits to hear of the prolog's end */
    bool failure_told;       /* of the prolog */
    double extern_deadline;  /* RunInJob: until when the prolog waits for the extern step */
};

/* Hears of each one's end; main() sets it. */
extern void (*job_scripts_watcher)(bool is_epilog, const struct script *script);

/* With every launch; only a run's first starts the prolog. */
void job_scripts_need_prolog(struct job *job, struct run *run,
                             const struct script_subject *subject);
void job_scripts_owe_report(struct job *job);
/* With every termination; only a run's first starts the epilog. */
void job_scripts_need_epilog(struct job *job, struct run *run, const struct msg_kill_job *msg,
                             enum dialect dialect);

/* Does whatever is due. */
void job_scripts_advance(struct job *job);

bool job_scripts_have_epilog(void);
bool job_scripts_let_start(const struct job *job);
/* Under RunInJob, the extern step must not end around the prolog, which would kill it. */
bool job_scripts_hold_step(const struct step *step);
/* Whether a run that is over has one still to finish. */
bool job_scripts_are_busy(const struct job *job);
int job_scripts_epilog_rc(const struct job *job);
void job_scripts_forget_run(struct job *job, const struct run *run);

/* At the start, once the runs are back. */
int job_scripts_recover(struct err *err);
