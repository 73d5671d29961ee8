/* Reads one of Slurm's YAML files, within limits. A node that is asked about may be NULL. */
#pragma once

#include "slurmd/conf/load.h"

#include <yaml.h>

struct yaml_file {
    struct load *load;
    const char *path;
    yaml_document_t document;
};

int yaml_file_read(struct load *load, const char *path,
                   int (*take)(struct yaml_file *file, struct err *err), struct err *err);
/* Fails with the node's line. */
int yaml_file_refuse(const struct yaml_file *file, const yaml_node_t *node, const char *expected,
                     struct err *err);

/* NULL for anything but a scalar, and for YAML's null. */
const char *yaml_file_text(const yaml_node_t *node);
bool yaml_file_is_true(const yaml_node_t *node);
yaml_node_t *yaml_file_member(struct yaml_file *file, const yaml_node_t *map, const char *name);
/* Of a list. NULL past the end. */
yaml_node_t *yaml_file_item(struct yaml_file *file, const yaml_node_t *list, size_t index);
