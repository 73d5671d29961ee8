/* The switches or blocks that a file lists. A node needs them only for SLURM_TOPOLOGY_ADDR. */
#pragma once

#include "slurmd/conf/load.h"

/* A switch or a block. Its strings are borrowed. */
struct topology_unit {
    const char *name;
    const char *nodes, *children; /* host lists, or NULL */
    const char *file;
    unsigned line;

    int level; /* 0 for a leaf, and else one more than its highest child's */
    bool is_placed, has_node;
};

struct topology {
    struct topology_unit *units;
    size_t count;
};

int topology_add(struct topology *topology, struct topology_unit unit, struct err *err);
void topology_clear(struct topology *topology);
#define AUTO_TOPOLOGY __attribute__((cleanup(topology_clear)))

/* Each sets the node's address and its pattern. */
int topology_place_in_tree(struct load *load, struct topology *switches, struct err *err);
int topology_place_in_block(struct load *load, struct topology *blocks, struct err *err);

/* topology_yaml.c */
int topology_read_yaml(struct load *load, const char *path, struct err *err);
