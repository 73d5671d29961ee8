#include "slurmd/conf/topology.h"

#include "common/alloc.h"
#include "proto/hostlist.h"

#include <string.h>

enum {
    MAX_UNITS = UINT16_MAX,
    MAX_LEVELS = 20,
    MAX_LINKS = 1 << 20,
};

int topology_add(struct topology *topology, struct topology_unit unit, struct err *err)
{
    if (topology->count == MAX_UNITS)
        return err_set(err, 0, "more than %d switches or blocks", MAX_UNITS);
    if (!unit.name || !*unit.name || strlen(unit.name) > HOST_NAME_MAX)
        return err_set(err, 0, "a switch or block needs a name of up to %d bytes", HOST_NAME_MAX);
    if ((topology->count & (topology->count - 1)) == 0)
        topology->units = xreallocarray(topology->units, MAX(2 * topology->count, 1), sizeof unit);
    topology->units[topology->count++] = unit;
    return 0;
}

void topology_clear(struct topology *topology)
{
    free(topology->units);
}

static int blame(const struct topology_unit *unit, struct err *err)
{
    return err_wrap(err, "%s:%u: %s", unit->file, unit->line, unit->name);
}

static int look_for_node(struct topology_unit *unit, const char *node, struct err *err)
{
    unit->has_node = hostlist_index(unit->nodes, node, err) >= 0;
    return unit->has_node || err->code == ENOENT ? 0 : blame(unit, err);
}

int topology_place_in_block(struct load *load, struct topology *blocks, struct err *err)
{
    struct conf *conf = &load->conf;
    for (size_t i = blocks->count; i--;) { /* so that the first one counts */
        if (look_for_node(&blocks->units[i], conf->node.name, err) < 0)
            return -1;
        if (!blocks->units[i].has_node)
            continue;
        AUTO_FREE char *address = xasprintf("%s.%s", blocks->units[i].name, conf->node.name);
        conf->topology_address = load_keep(load, address);
        conf->topology_pattern = "block.node";
    }
    return 0;
}

struct tree {
    const char *node;
    struct topology_unit **by_name;
    size_t count, links;
};

static int compare_names(const void *one, const void *other)
{
    return strcmp((*(struct topology_unit *const *)one)->name,
                  (*(struct topology_unit *const *)other)->name);
}

static struct topology_unit *find_switch(const struct tree *tree, const char *name)
{
    const struct topology_unit *wanted = &(struct topology_unit){ name };
    struct topology_unit **found =
        bsearch(&wanted, tree->by_name, tree->count, sizeof(void *), compare_names);
    return found ? *found : NULL;
}

static int place(struct tree *tree, struct topology_unit *unit, int depth, struct err *err)
{
    if (unit->is_placed)
        return 0;
    AUTO_STRV struct strv children = { 0 };
    if (look_for_node(unit, tree->node, err) < 0)
        return -1;
    if (!unit->nodes && hostlist_expand(unit->children, &children, err) < 0)
        return blame(unit, err);
    if (depth > MAX_LEVELS || (tree->links += children.count) > MAX_LINKS) {
        err_fill(err, 0, "the switches form a loop, or too large a tree");
        return blame(unit, err);
    }
    for (size_t i = 0; i < children.count; i++) {
        struct topology_unit *child = find_switch(tree, children.items[i]);
        if (!child) {
            err_fill(err, 0, "no switch is called %s", children.items[i]);
            return blame(unit, err);
        }
        if (place(tree, child, depth + 1, err) < 0)
            return -1;
        unit->level = MAX(unit->level, child->level + 1);
        unit->has_node |= child->has_node;
    }
    unit->is_placed = true;
    return unit->level > MAX_LEVELS ? (err_fill(err, 0, "the tree is too high"), blame(unit, err))
                                    : 0;
}

/* A part for each level of the whole tree. It lists the node's switches there, and may be empty. */
static void write_address(struct load *load, const struct topology *switches, int top)
{
    AUTO_FREE char *address = NULL, *pattern = NULL;
    size_t address_size, pattern_size;
    FILE *parts = xopen_memstream(&address, &address_size);
    FILE *kinds = xopen_memstream(&pattern, &pattern_size);
    for (int level = top; level >= 0; level--) {
        AUTO_STRV struct strv names = { 0 };
        for (size_t i = 0; i < switches->count; i++)
            if (switches->units[i].level == level && switches->units[i].has_node)
                strv_add(&names, switches->units[i].name);
        AUTO_FREE char *list = hostlist_compress(names.items, names.count);
        fprintf(parts, "%s.", list);
        fputs("switch.", kinds);
    }
    fputs(load->conf.node.name, parts);
    fputs("node", kinds);
    fclose(parts);
    fclose(kinds);
    load->conf.topology_address = load_keep(load, address);
    load->conf.topology_pattern = load_keep(load, pattern);
}

int topology_place_in_tree(struct load *load, struct topology *switches, struct err *err)
{
    AUTO_FREE struct topology_unit **by_name = xcalloc(switches->count + 1, sizeof(void *));
    for (size_t i = 0; i < switches->count; i++)
        by_name[i] = &switches->units[i];
    qsort(by_name, switches->count, sizeof(void *), compare_names);
    for (size_t i = 1; i < switches->count; i++)
        if (compare_names(&by_name[i - 1], &by_name[i]) == 0) {
            err_fill(err, 0, "the switch is defined twice");
            return blame(MAX(by_name[i - 1], by_name[i]), err);
        }
    struct tree tree = { load->conf.node.name, by_name, switches->count };
    int top = -1;
    for (size_t i = 0; i < switches->count; i++) {
        if (place(&tree, &switches->units[i], 0, err) < 0)
            return -1;
        top = MAX(top, switches->units[i].level);
    }
    write_address(load, switches, top);
    return 0;
}
