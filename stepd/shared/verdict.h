/* From evidence to a verdict. The live path and every recovery path come through here. */
#pragma once

#include "cgroup/cgroup.h"
#include "stepd/shared/facts.h"

/* The launch stage that opens the task's input and output files. */
#define STAGE_FILES "files"
/* The one in which the task meets its MPI server. */
#define STAGE_MPI "mpi"
/* Those of SPANK and PAM. */
#define STAGE_PLUGINS "plugins"

/* Pure. For a step with no process left; `usage` is all zeroes if its cgroup is gone. */
struct result verdict_of(const struct facts *facts, const struct cgroup_usage *usage);

/* A task's status is the user's only if the task reached exec, or it is known why it did not. */
bool task_has_status(const struct facts *facts, uint32_t task);

bool launch_failed_on_files(const struct facts *facts);

/* Whether the step, or its job meanwhile, has been held to a memory limit. */
bool usage_reached_limit(const struct facts *facts, const struct cgroup_usage *usage);

/* Whether the result is an OOM kill at the job's own limit, for which OomRetry has more memory. */
bool result_earns_retry(const struct accepted *accepted, const struct result *result);
