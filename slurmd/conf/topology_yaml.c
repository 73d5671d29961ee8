/* topology.yaml lists several topologies. Only the cluster's default gives the node's address. */
#include "slurmd/conf/topology.h"
#include "slurmd/conf/yaml_file.h"

static int read_host_list(struct yaml_file *file, const yaml_node_t *entry, const char *name,
                          const char **list, struct err *err)
{
    const yaml_node_t *value = yaml_file_member(file, entry, name);
    *list = yaml_file_text(value);
    return value && value->type != YAML_SCALAR_NODE
               ? yaml_file_refuse(file, value, "a host list", err)
               : 0;
}

/* `kind` is the key of each entry's name, and `plural` that of their list. */
static int read_units(struct yaml_file *file, const yaml_node_t *plugin, const char *kind,
                      const char *plural, struct topology *units, struct err *err)
{
    const yaml_node_t *list = yaml_file_member(file, plugin, plural), *entry;
    if (!list || list->type != YAML_SEQUENCE_NODE)
        return err_set(err, 0, "%s:%zu: expected a list of %s", file->path,
                       (list ?: plugin)->start_mark.line + 1, plural);
    for (size_t i = 0; (entry = yaml_file_item(file, list, i)); i++) {
        struct topology_unit unit = { yaml_file_text(yaml_file_member(file, entry, kind)),
                                      .file = file->path, entry->start_mark.line + 1 };
        if (read_host_list(file, entry, "nodes", &unit.nodes, err) < 0 ||
            read_host_list(file, entry, "children", &unit.children, err) < 0)
            return -1;
        if (topology_add(units, unit, err) < 0)
            return err_wrap(err, "%s:%u", unit.file, unit.line);
    }
    return 0;
}

static int place(struct yaml_file *file, const yaml_node_t *topology, struct err *err)
{
    AUTO_TOPOLOGY struct topology units = { 0 };
    const yaml_node_t *tree = yaml_file_member(file, topology, "tree"),
                      *block = yaml_file_member(file, topology, "block");
    if (tree && tree->type == YAML_MAPPING_NODE)
        return read_units(file, tree, "switch", "switches", &units, err) < 0
                   ? -1
                   : topology_place_in_tree(file->load, &units, err);
    if (block && block->type == YAML_MAPPING_NODE)
        return read_units(file, block, "block", "blocks", &units, err) < 0
                   ? -1
                   : topology_place_in_block(file->load, &units, err);
    if (yaml_file_is_true(yaml_file_member(file, topology, "flat")))
        return 0;
    if (!yaml_file_member(file, topology, "ring") && !yaml_file_member(file, topology, "torus3d"))
        return yaml_file_refuse(file, topology, "a tree, a block, or flat: true", err);
    struct setting where = { "topology",
                             yaml_file_text(yaml_file_member(file, topology, "topology")) ?: "",
                             .file = file->path, topology->start_mark.line + 1 };
    return load_add_finding(file->load, &where, NO_OTHER_TOPOLOGY, false, err);
}

static int read_document(struct yaml_file *file, struct err *err)
{
    const yaml_node_t *list = yaml_document_get_root_node(&file->document), *chosen = NULL, *entry;
    if (!list)
        return err_set(err, 0, "%s:1: expected a list of topologies", file->path);
    if (list->type != YAML_SEQUENCE_NODE || !yaml_file_item(file, list, 0))
        return yaml_file_refuse(file, list, "a list of topologies", err);
    for (size_t i = 0; !chosen && (entry = yaml_file_item(file, list, i)); i++)
        if (yaml_file_is_true(yaml_file_member(file, entry, "cluster_default")))
            chosen = entry;
    return place(file, chosen ?: yaml_file_item(file, list, 0), err);
}

int topology_read_yaml(struct load *load, const char *path, struct err *err)
{
    return yaml_file_read(load, path, read_document, err);
}
