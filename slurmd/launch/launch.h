/* What a launch of any kind asks for, on its way to being a step description. */
#pragma once

#include "proto/msg_step.h"
#include "slurmd/clocks/claim.h"
#include "slurmd/scripts/environment.h"
#include "stepd/shared/facts.h"
#include "stepd/shared/spec.h"

struct launch {
    const struct job_cred *cred;
    bool is_launcher; /* srun --external-launcher: mpirun starts the real tasks under this one */
    struct node_share share;
    struct step_spec spec;
    struct clock_claim clocks;
    struct script_subject subject; /* for the prolog, if this is the job's first launch here */
    const char *script;            /* of a batch step; it must live as long as the request */
};

/*
 * Fills in all that the credential and the site decide: who, where and within which limits. The
 * caller adds the command, the environment and the tasks. `env` is the user's, and is copied.
 */
int launch_prepare(struct launch *launch, const struct job_cred *cred, uint32_t step,
                   bool is_launcher, struct strings env, struct err *err);

/* The batch script, the extern step and salloc's shell have all that the job has. */
bool launch_has_whole_job(const struct launch *launch);

/* The step's CPUs on this node. */
uint32_t launch_cpu_count(const struct launch *launch);

/* What sbatch and srun alike let the user ask for. */
struct launch_options {
    const char *work_dir, *sample_frequency, *container, *tres_frequency;
    uint8_t open_mode;
    const char *unsupported; /* anything else that was asked for and that drover lacks, by name */
    bool oom_kill_step, wants_stepmgr;
    struct cpu_clocks cpu_clocks;
    struct strings spank_env;
    struct spank_options spank_options;
    uint32_t task_count, cpus_per_task; /* of the whole step */
};

void launch_take_options(struct launch *launch, const struct launch_options *options);
/* For every step but the batch script: this node is `rank` among `nodes`. */
void launch_place(struct launch *launch, const char *nodes, uint32_t rank, uint32_t het_component,
                  enum dialect dialect);
/* Settles the accepted record. After this the script's path is known. */
void launch_seal(struct launch *launch, struct facts *facts);
