/* Runs one of the site's programs as root, and logs its failure with the end of its output. */
#pragma once

#include "cgroup/step_id.h"

enum {
    EXIT_CANNOT_RUN = 127
};

struct terms {
    char **env;
    uint64_t seconds; /* for each program; 0 for no limit */
    bool spares_helpers;
    int copy;                   /* a file for the output, or -1 */
    const struct step_id *step; /* in whose cgroup the programs run, or NULL */
};

/* Returns its wait status. */
int program_run(char **argv, const struct terms *terms);
