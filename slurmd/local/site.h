/*
 * What one run holds on the machine. It is a node of its own, named run-<pid>-<time>, with its own
 * cgroup tree, witness and run folder. The folder is locked for as long as the run lives.
 */
#pragma once

#include "common/err.h"

struct site {
    char *name, *folder;
};

/* Also clears away the sites of runs that were killed. Call site_close whether or not it works. */
int site_open(struct site *site, struct err *err);
/* Kills whatever still runs there. */
int site_close(struct site *site, struct err *err);
