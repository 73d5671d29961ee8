#include "slurmd/conf/yaml_file.h"

#include "common/text.h"

#include <string.h>

/* libyaml's time grows with the square of the last two. */
static const size_t MAX_BYTES = 16 * MIB;
static const int MAX_DEPTH = 32, MAX_ANCHORS = 1000;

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

int yaml_file_refuse(const struct yaml_file *file, const yaml_node_t *node, const char *expected,
                     struct err *err)
{
    return err_set(err, 0, "%s:%zu: expected %s", file->path, node->start_mark.line + 1, expected);
}

const char *yaml_file_text(const yaml_node_t *node)
{
    if (!node || node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    bool is_null = !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
    return is_null && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? NULL : text;
}

yaml_node_t *yaml_file_member(struct yaml_file *file, const yaml_node_t *map, const char *name)
{
    if (!map || map->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top;
         pair++)
        if (strcmp(yaml_file_text(yaml_document_get_node(&file->document, pair->key)) ?: "",
                   name) == 0)
            return yaml_document_get_node(&file->document, pair->value);
    return NULL;
}

yaml_node_t *yaml_file_item(struct yaml_file *file, const yaml_node_t *list, size_t index)
{
    const yaml_node_item_t *at = list->data.sequence.items.start + index;
    return at < list->data.sequence.items.top ? yaml_document_get_node(&file->document, *at) : NULL;
}

bool yaml_file_is_true(const yaml_node_t *node)
{
    static const char *const words[] = { "true", "yes", "on", "y", "t", "1" };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(yaml_file_text(node) ?: "", words[i]) == 0)
            return true;
    return false;
}

int yaml_file_read(struct load *load, const char *path,
                   int (*take)(struct yaml_file *file, struct err *err), struct err *err)
{
    const char *text = reader_text(&load->reader, path, err);
    if (text && strlen(text) > MAX_BYTES)
        return err_set(err, 0, "%s is longer than %s", path, text_size(MAX_BYTES).text);
    if (!text || check_limits(path, text, err) < 0)
        return -1;
    struct yaml_file file = { load, path };
    AUTO_PARSER yaml_parser_t parser;
    begin(&parser, text);
    if (!yaml_parser_load(&parser, &file.document))
        return complain(path, text, &parser, err);
    int status = take(&file, err);
    yaml_document_delete(&file.document);
    return status;
}
