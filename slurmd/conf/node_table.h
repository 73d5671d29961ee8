/* Every node of the cluster, found by name. All zeroes is the empty table. */
#pragma once

#include "slurmd/conf/conf.h"

struct node_table {
    struct conf_node *nodes;
    size_t count;
    uint32_t *slots; /* open addressing: a node's position plus one, or 0 */
    size_t slot_count;
};

/* Returns false if the name is taken. The strings stay the caller's. */
bool node_table_add(struct node_table *table, const struct conf_node *node);
const struct conf_node *node_table_find(const struct node_table *table, const char *name);
void node_table_clear(struct node_table *table);
