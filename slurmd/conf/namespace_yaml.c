/* namespace.yaml: defaults, and on top of them the options of the first entry for this node. */
#include "common/alloc.h"
#include "proto/hostlist.h"
#include "slurmd/conf/keys.h"
#include "slurmd/conf/yaml_file.h"
#include "stepd/shared/surroundings.h"

#include <string.h>

/* A text, or a list of them, as one text with commas. NULL for anything else. */
static char *join(struct yaml_file *file, const yaml_node_t *node)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return node->type == YAML_SCALAR_NODE ? xstrdup(yaml_file_text(node) ?: "") : NULL;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    const yaml_node_t *item;
    for (size_t i = 0; (item = yaml_file_item(file, node, i)) && yaml_file_text(item); i++)
        fprintf(out, "%s%s", i ? "," : "", yaml_file_text(item));
    fclose(out);
    return item ? NULL : TAKE(text);
}

static int parse_truth(struct load *load, void *field, const char *text, struct err *err)
{
    bool is_on = strcasecmp(text, "on") == 0, is_off = strcasecmp(text, "off") == 0;
    return parse_boolean(load, field, is_on ? "yes" : is_off ? "no" : text, err);
}

static int parse_kinds(UNUSED struct load *load, void *field, const char *text, struct err *err)
{
    struct conf_namespace *conf = field;
    AUTO_FREE char *words = xstrdup(text);
    conf->has_own_pids = conf->has_own_users = false;
    for (char *rest = words, *word; (word = strtok_r(rest, ", |", &rest));)
        if (strcasecmp(word, "CLONE_NEWPID") == 0)
            conf->has_own_pids = true;
        else if (strcasecmp(word, "CLONE_NEWUSER") == 0)
            conf->has_own_users = true;
        else if (strcasecmp(word, "CLONE_NEWNS") != 0)
            return err_set(err, 0, "expected CLONE_NEWNS, CLONE_NEWPID or CLONE_NEWUSER");
    return 0;
}

#define AT(field) offsetof(struct load, conf.namespace field)

/* drover needs no BPF token, since its own processes stay among the node's users. */
static const struct option {
    const char *name;
    value_parser *parse;
    size_t offset;
} options[] = {
    { "auto_base_path", parse_truth, AT(.makes_base) },
    { "base_path", parse_path, AT(.base) },
    { "clone_ns_epilog", parse_full_path, AT(.clone_epilog) },
    { "clone_ns_epilog_wait", parse_u16, AT(.epilog_seconds) },
    { "clone_ns_flags", parse_kinds, AT() },
    { "clone_ns_script", parse_full_path, AT(.clone_script) },
    { "clone_ns_script_wait", parse_u16, AT(.script_seconds) },
    { "dirs", parse_text, offsetof(struct load, private_folders) },
    { "init_script", parse_full_path, AT(.init_script) },
    { "shared", parse_truth, AT(.is_shared) },
    { "user_ns_script", parse_full_path, AT(.user_script) },
    { "dir_confs" },
    { "disable_bpf_token" },
    { 0 },
};

static int take_option(struct yaml_file *file, const yaml_node_t *key, const yaml_node_t *value,
                       struct err *err)
{
    const char *name = yaml_file_text(key) ?: "";
    const struct option *option = options;
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    if (!option->name)
        return err_set(err, 0, "%s:%zu: unknown key %.60s", file->path, key->start_mark.line + 1,
                       name);
    AUTO_FREE char *text = option->parse ? join(file, value) : xstrdup("");
    if (!text || strlen(text) > CONF_LONGEST_VALUE)
        return yaml_file_refuse(file, value, "a short text", err);
    if (*text && option->parse(file->load, (char *)file->load + option->offset, text, err) < 0)
        return err_wrap(err, "%s:%zu: %s", file->path, value->start_mark.line + 1, name);
    return 0;
}

static int take_options(struct yaml_file *file, const yaml_node_t *map, struct err *err)
{
    if (!map)
        return 0;
    if (map->type != YAML_MAPPING_NODE)
        return yaml_file_refuse(file, map, "options", err);
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
         pair < map->data.mapping.pairs.top; pair++)
        if (take_option(file, yaml_document_get_node(&file->document, pair->key),
                        yaml_document_get_node(&file->document, pair->value), err) < 0)
            return -1;
    return 0;
}

static int take_folders(struct yaml_file *file, const yaml_node_t *list, struct err *err)
{
    if (list && list->type != YAML_SEQUENCE_NODE)
        return yaml_file_refuse(file, list, "a list of folders", err);
    const yaml_node_t *entry;
    for (size_t i = 0; list && (entry = yaml_file_item(file, list, i)); i++) {
        const char *path = yaml_file_text(yaml_file_member(file, entry, "path")), *backing = NULL;
        const char *base = yaml_file_text(yaml_file_member(file, entry, "base_path"));
        if (!path)
            return yaml_file_refuse(file, entry, "a path", err);
        if (yaml_file_is_true(yaml_file_member(file, entry, "tmpfs")))
            backing = BACKED_BY_TMPFS;
        if ((!backing && base && parse_full_path(file->load, (void *)&backing, base, err) < 0) ||
            namespace_add_folder(file->load, path, backing,
                                 yaml_file_text(yaml_file_member(file, entry, "options")), err) < 0)
            return err_wrap(err, "%s:%zu", file->path, entry->start_mark.line + 1);
    }
    return 0;
}

static int find_own(struct yaml_file *file, const yaml_node_t *list, const yaml_node_t **own,
                    struct err *err)
{
    if (list && list->type != YAML_SEQUENCE_NODE)
        return yaml_file_refuse(file, list, "a list of nodes and their options", err);
    const yaml_node_t *entry;
    for (size_t i = 0; list && !*own && (entry = yaml_file_item(file, list, i)); i++) {
        const yaml_node_t *nodes = yaml_file_member(file, entry, "nodes");
        AUTO_FREE char *names = nodes ? join(file, nodes) : NULL;
        if (!names)
            return yaml_file_refuse(file, entry, "nodes", err);
        if (hostlist_index(names, file->load->conf.node.name, err) >= 0)
            *own = yaml_file_member(file, entry, "options");
        else if (err->code != ENOENT)
            return err_wrap(err, "%s:%zu", file->path, nodes->start_mark.line + 1);
    }
    return 0;
}

static int read_document(struct yaml_file *file, struct err *err)
{
    const yaml_node_t *top = yaml_document_get_root_node(&file->document), *own = NULL;
    const yaml_node_t *defaults = yaml_file_member(file, top, "defaults");
    const yaml_node_t *entries = yaml_file_member(file, top, "node_confs");
    if (!defaults && !entries)
        return err_set(err, 0, "%s:1: expected defaults or node_confs", file->path);
    if (find_own(file, entries, &own, err) < 0 || take_options(file, defaults, err) < 0 ||
        take_options(file, own, err) < 0)
        return -1;
    const yaml_node_t *folders = yaml_file_member(file, own, "dir_confs");
    return take_folders(file, folders ?: yaml_file_member(file, defaults, "dir_confs"), err);
}

int namespace_read_yaml(struct load *load, const char *path, struct err *err)
{
    return yaml_file_read(load, path, read_document, err);
}
