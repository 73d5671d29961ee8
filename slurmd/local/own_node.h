/*
 * What one run holds on the machine. It is a node of its own, named run-<pid>-<time>, with its own
 * cgroup tree, witness and run folder. The folder is locked for as long as the run lives.
 */
#pragma once

#include "common/err.h"

struct own_node {
    char *name, *folder;
};

/* Also clears away those of runs that were killed. Call own_node_close even if it fails. */
int own_node_open(struct own_node *node, struct err *err);
/* Kills whatever still runs there. */
int own_node_close(struct own_node *node, struct err *err);
