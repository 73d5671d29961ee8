/*
 * Tells steps and hooks of a job's private namespace; stepd/hooks/namespace.h has its layout. A run
 * keeps the one that its prolog was told to make, whatever the settings become.
 */
#pragma once

#include "proto/cred.h"
#include "stepd/shared/spec.h"

struct job;
struct run;

/* That of the job's last run, or NULL. The caller frees it. `wraps_steps` may be NULL. */
char *job_namespace_pin(uint32_t job, uint32_t *wraps_steps);
bool job_namespace_exists(const struct job *job, const struct run *run);

/* For a prolog and an epilog. */
void job_namespace_describe_making(struct step_spec *spec, const struct job_cred *cred);
void job_namespace_describe_removal(struct step_spec *spec, const struct job *job,
                                    const struct run *run);
/* Starts to remove those of jobs that have ended, such as a reboot leaves. */
void job_namespace_sweep(void);
