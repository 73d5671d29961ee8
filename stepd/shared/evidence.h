/* What a step's processes and memory looked like at a moment that `drover why` has to explain. */
#pragma once

#include "stepd/shared/facts.h"

/* Records that are yet to be added. The caller frees `records`. */
struct evidence {
    struct record *records;
    size_t count;
};

/* Each running task; or, for one that only waits for a child, as a script does, that child. */
struct evidence evidence_of_tasks(const struct facts *facts);
/* The largest processes under the limit, but for the `victim`. */
struct evidence evidence_of_largest(const struct facts *facts, enum oom_cause cause, pid_t victim);
struct evidence evidence_of_unkillable(const struct facts *facts);

/* The limit that `cause` points to, or 0. */
uint64_t evidence_limit(const struct facts *facts, enum oom_cause cause);
/* Its `limit` is 0 if there is none, or if no reading adds up in `tries` milliseconds. */
struct memory_fill evidence_of_fill(const struct facts *facts, enum oom_cause cause, int tries);
