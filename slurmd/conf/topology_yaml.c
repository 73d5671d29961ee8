/* topology.yaml lists several topologies. Only the cluster's default gives the node's address. */
#include "common/text.h"
#include "slurmd/conf/topology.h"

#include <string.h>
#include <yaml.h>

/* libyaml's time grows with the square of the last two. */
static const size_t MAX_BYTES = 16 * MIB;
static const int MAX_DEPTH = 32, MAX_ANCHORS = 1000;

struct file {
    struct load *load;
    const char *path;
    yaml_document_t document;
};

static void begin(yaml_parser_t *parser, const char *text)
{
    if (!yaml_parser_initialize(parser))
        abort(); /* for want of memory */
    yaml_parser_set_input_string(parser, (const uint8_t *)text, strlen(text));
}

#define AUTO_PARSER __attribute__((cleanup(yaml_parser_delete)))

static int complain(const char *path, const char *text, const yaml_parser_t *parser,
                    struct err *err)
{
    size_t line = parser->problem_mark.line + 1;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset && text[i];
         i++)
        line += text[i] == '\n';
    return err_set(err, 0, "%s:%zu: %s", path, line, parser->problem ?: "it is not YAML");
}

static int check_limits(const char *path, const char *text, struct err *err)
{
    AUTO_PARSER yaml_parser_t parser;
    begin(&parser, text);
    for (int depth = 0, anchors = 0;;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event))
            return complain(path, text, &parser, err);
        yaml_event_type_t type = event.type;
        size_t line = event.start_mark.line + 1;
        bool opens = type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth += opens - (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT);
        anchors += (opens || type == YAML_SCALAR_EVENT) && event.data.scalar.anchor;
        yaml_event_delete(&event);
        if (depth > MAX_DEPTH || anchors > MAX_ANCHORS)
            return err_set(err, 0,
                           "%s:%zu: it nests more than %d deep, or has more than %d anchors", path,
                           line, MAX_DEPTH, MAX_ANCHORS);
        if (type == YAML_STREAM_END_EVENT)
            return 0;
    }
}

static int refuse(const struct file *file, const yaml_node_t *node, const char *expected,
                  struct err *err)
{
    return err_set(err, 0, "%s:%zu: expected %s", file->path, node->start_mark.line + 1, expected);
}

/* NULL for anything but a scalar, and for YAML's null. */
static const char *text_of(const yaml_node_t *node)
{
    if (!node || node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    bool is_null = !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
    return is_null && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? NULL : text;
}

static yaml_node_t *member(struct file *file, const yaml_node_t *map, const char *name)
{
    if (!map || map->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top;
         pair++)
        if (strcmp(text_of(yaml_document_get_node(&file->document, pair->key)) ?: "", name) == 0)
            return yaml_document_get_node(&file->document, pair->value);
    return NULL;
}

/* NULL past the end. */
static yaml_node_t *item(struct file *file, const yaml_node_t *list, size_t index)
{
    const yaml_node_item_t *at = list->data.sequence.items.start + index;
    return at < list->data.sequence.items.top ? yaml_document_get_node(&file->document, *at) : NULL;
}

static bool is_true(const yaml_node_t *node)
{
    static const char *const words[] = { "true", "yes", "on", "y", "t", "1" };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text_of(node) ?: "", words[i]) == 0)
            return true;
    return false;
}

static int read_host_list(struct file *file, const yaml_node_t *entry, const char *name,
                          const char **list, struct err *err)
{
    const yaml_node_t *value = member(file, entry, name);
    *list = text_of(value);
    return value && value->type != YAML_SCALAR_NODE ? refuse(file, value, "a host list", err) : 0;
}

/* `kind` is the key of each entry's name, and `plural` that of their list. */
static int read_units(struct file *file, const yaml_node_t *plugin, const char *kind,
                      const char *plural, struct topology *units, struct err *err)
{
    const yaml_node_t *list = member(file, plugin, plural), *entry;
    if (!list || list->type != YAML_SEQUENCE_NODE)
        return err_set(err, 0, "%s:%zu: expected a list of %s", file->path,
                       (list ?: plugin)->start_mark.line + 1, plural);
    for (size_t i = 0; (entry = item(file, list, i)); i++) {
        struct topology_unit unit = { text_of(member(file, entry, kind)), .file = file->path,
                                      entry->start_mark.line + 1 };
        if (read_host_list(file, entry, "nodes", &unit.nodes, err) < 0 ||
            read_host_list(file, entry, "children", &unit.children, err) < 0)
            return -1;
        if (topology_add(units, unit, err) < 0)
            return err_wrap(err, "%s:%u", unit.file, unit.line);
    }
    return 0;
}

static int place(struct file *file, const yaml_node_t *topology, struct err *err)
{
    AUTO_TOPOLOGY struct topology units = { 0 };
    const yaml_node_t *tree = member(file, topology, "tree"),
                      *block = member(file, topology, "block");
    if (tree && tree->type == YAML_MAPPING_NODE)
        return read_units(file, tree, "switch", "switches", &units, err) < 0
                   ? -1
                   : topology_place_in_tree(file->load, &units, err);
    if (block && block->type == YAML_MAPPING_NODE)
        return read_units(file, block, "block", "blocks", &units, err) < 0
                   ? -1
                   : topology_place_in_block(file->load, &units, err);
    if (is_true(member(file, topology, "flat")))
        return 0;
    if (!member(file, topology, "ring") && !member(file, topology, "torus3d"))
        return refuse(file, topology, "a tree, a block, or flat: true", err);
    struct setting where = { "topology", text_of(member(file, topology, "topology")) ?: "",
                             .file = file->path, topology->start_mark.line + 1 };
    return load_add_finding(file->load, &where, NO_OTHER_TOPOLOGY, false, err);
}

static int read_document(struct file *file, struct err *err)
{
    const yaml_node_t *list = yaml_document_get_root_node(&file->document), *chosen = NULL, *entry;
    if (!list)
        return err_set(err, 0, "%s:1: expected a list of topologies", file->path);
    if (list->type != YAML_SEQUENCE_NODE || !item(file, list, 0))
        return refuse(file, list, "a list of topologies", err);
    for (size_t i = 0; !chosen && (entry = item(file, list, i)); i++)
        if (is_true(member(file, entry, "cluster_default")))
            chosen = entry;
    return place(file, chosen ?: item(file, list, 0), err);
}

int topology_read_yaml(struct load *load, const char *path, struct err *err)
{
    const char *text = reader_text(&load->reader, path, err);
    if (text && strlen(text) > MAX_BYTES)
        return err_set(err, 0, "%s is longer than %s", path, text_size(MAX_BYTES).text);
    if (!text || check_limits(path, text, err) < 0)
        return -1;
    struct file file = { load, path };
    AUTO_PARSER yaml_parser_t parser;
    begin(&parser, text);
    if (!yaml_parser_load(&parser, &file.document))
        return complain(path, text, &parser, err);
    int status = read_document(&file, err);
    yaml_document_delete(&file.document);
    return status;
}
