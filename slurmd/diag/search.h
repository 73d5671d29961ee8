/* Finds a job's steps among the journals in the spool. It waits for the disk. */
#pragma once

#include "common/err.h"
#include "slurmd/diag/json.h"
#include "slurmd/diag/query.h"

struct search {
    struct query query;
    bool any_owner;
    uid_t owner;
    size_t most; /* past this, the oldest runs and numbered steps are left out */

    json_t *accounts; /* a new array, in no order; a step may be in it twice */
    size_t omitted;
    struct err err; /* has text if something could not be read */
};

void search_journals(struct search *search);
