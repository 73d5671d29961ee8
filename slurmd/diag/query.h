/* Which steps a person means by "42", "42.0", "123_4" or "123_4.batch". */
#pragma once

#include "stepd/shared/record.h"

struct query {
    uint32_t job;        /* or the array's id */
    uint32_t array_task; /* or NOT_IN_ARRAY */
    bool one_step;
    uint32_t step;
};

#define QUERY_REFUSAL "\"%s\" is not a job id such as 42, 42.0 or 123_4"

bool query_parse(const char *text, struct query *query);

/* Whether a step with this name could match. For an array, only its acceptance can tell. */
bool query_may_match(const struct query *query, struct step_id id);
bool query_matches(const struct query *query, const struct accepted *accepted);
