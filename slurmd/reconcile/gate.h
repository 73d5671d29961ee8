/* The one test that every write about a run must pass, when it is chosen and again as it leaves. */
#pragma once

#include "slurmd/conf/conf.h"
#include "slurmd/reconcile/run.h"

struct world {
    double now; /* by the monotonic clock */
    /* Rises whenever the controller may have restarted, or have said what the node did not hear. */
    uint64_t epoch;
    uint64_t deaf_in;    /* the epoch that the last of the second kind began */
    double saved_before; /* the controller has saved what it took in this epoch until then */

    bool is_healthy; /* as far as is known: the first health check is over */
    bool has_registered;
    bool has_epilog;
    enum orphan_policy orphan_policy;
    uint32_t orphan_retries;
    double credential_life, message_timeout, slurmd_timeout;
};

/* Of the job itself or of another component; NULL if there is none of this epoch. */
const struct view *view_of(const struct local_job *job, uint32_t id, const struct world *world);
/* The same, but NULL also unless the controller was asked just now. */
const struct view *recent_view_of(const struct local_job *job, uint32_t id,
                                  const struct world *world);
/* Whether the report's `step_relation` holds. */
bool is_step_seen(const struct local_job *job, const struct report *report,
                  const struct world *world);

bool gate_allows(const struct local_job *job, const struct action *action,
                 const struct world *world);
