/* Lists the runs of jobs that the spool has journals of, newest first. It waits for the disk. */
#pragma once

#include "common/err.h"
#include "slurmd/diag/json.h"

struct listing {
    bool any_owner;
    uid_t owner;
    double since, until; /* a run must overlap this time */
    char verdict[16];    /* empty for all */
    size_t most;

    json_t *rows; /* a new array */
    bool has_more;
    struct err err; /* has text if something could not be read */
};

void listing_make(struct listing *listing);
