/* Tells steps and hooks of jobs' private namespaces. stepd/hooks/namespace.h has the layout. */
#pragma once

#include "proto/cred.h"
#include "stepd/shared/spec.h"

/* NULL if jobs get none. The caller frees it. */
char *namespaces_pin(uint32_t job);
/* For a prolog or an epilog. `cred` may be NULL. */
void namespaces_describe_work(struct step_spec *spec, enum namespace_work work,
                              const struct job_cred *cred);
/* Starts to remove those of all jobs but the ones that `spec` spares. */
void namespaces_sweep(struct step_spec *spec);
