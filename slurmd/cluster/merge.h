/* Makes one answer of those of a job's nodes (man/drover-socket.7). Pure. */
#pragma once

#include "slurmd/diag/json.h"

/* `entries` has each node's answer or refusal. Returns a new reference, which may be a refusal. */
json_t *merge_answers(const char *job, bool is_one_step, json_t *entries);
