/* A step's story as JSON: one entry of steps[] in `drover why` (man/drover-socket.7). */
#pragma once

#include "cgroup/cgroup.h"
#include "slurmd/diag/json.h"
#include "stepd/shared/facts.h"

/* Pure, so any thread or program may call it. Returns a new reference. */
json_t *account_of(const struct facts *facts);

/* Adds the present use of a step that still runs. */
void account_add_usage(json_t *account, const struct facts *facts,
                       const struct cgroup_usage *usage);

/* The members that say which step it is and whose, for `drover status` too. */
void account_identify(json_t *account, const struct facts *facts);
