/* An array with an index. uthash's handle alone would be larger than a node. */
#include "slurmd/conf/node_table.h"

#include "common/alloc.h"

#include <string.h>

/* FNV-1a */
static uint32_t hash_name(const char *name)
{
    uint32_t hash = 2166136261;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619;
    return hash;
}

/* The slot that holds `name`, or the free one where it belongs. Half are always free. */
static uint32_t *find_slot(const struct node_table *table, const char *name)
{
    for (size_t at = hash_name(name);; at++) {
        uint32_t *slot = &table->slots[at % table->slot_count];
        if (!*slot || strcmp(table->nodes[*slot - 1].name, name) == 0)
            return slot;
    }
}

static void grow(struct node_table *table)
{
    table->slot_count = MAX(2 * table->slot_count, 16);
    table->nodes = xreallocarray(table->nodes, table->slot_count / 2, sizeof *table->nodes);
    free(table->slots);
    table->slots = xcalloc(table->slot_count, sizeof *table->slots);
    for (size_t i = 0; i < table->count; i++)
        *find_slot(table, table->nodes[i].name) = i + 1;
}

bool node_table_add(struct node_table *table, const struct conf_node *node)
{
    if (table->count >= table->slot_count / 2)
        grow(table);
    uint32_t *slot = find_slot(table, node->name);
    if (*slot)
        return false;
    table->nodes[table->count++] = *node;
    *slot = table->count;
    return true;
}

const struct conf_node *node_table_find(const struct node_table *table, const char *name)
{
    uint32_t place = table->count ? *find_slot(table, name) : 0;
    return place ? &table->nodes[place - 1] : NULL;
}

void node_table_clear(struct node_table *table)
{
    free(table->nodes);
    free(table->slots);
    *table = (struct node_table){ 0 };
}
