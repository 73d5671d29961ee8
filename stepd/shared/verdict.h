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

/* Whether the step, or its job meanwhile, has been held to a memory limit. */
bool usage_reached_limit(const struct facts *facts, const struct cgroup_usage *usage);

/* "completed", "oom", ...: released names, as in `drover why --json`. */
const char *verdict_name(enum verdict verdict);
const char *oom_cause_name(enum oom_cause cause);

/* The limit to name beside a kill: the job's if that was the cause, else the step's lowest. */
uint64_t oom_cause_limit(const struct facts *facts, enum oom_cause cause);

/* "the kernel killed python3 (pid 311, 63 MiB resident): the job reached its ..."; caller frees. */
char *oom_kill_describe(const struct facts *facts, const struct oom_kill *kill);

/* Whether the result is an OOM kill at the job's own limit, for which OomRetry has more memory. */
bool result_earns_retry(const struct accepted *accepted, const struct result *result);
