/* What the files of this folder share while one configuration is being read. */
#pragma once

#include "slurmd/conf/conf.h"
#include "slurmd/conf/reader.h"

#include <limits.h>

#define UNKNOWN_KEY "drover does not know this key"

#define NO_OTHER_TOPOLOGY "SLURM_TOPOLOGY_ADDR names only switches and blocks"

#define CONF_MAX_NODES (1 << 18)
#define CONF_MAX_CONTROLLERS 64
#define CONF_MAX_SCRIPTS 256
#define CONF_MAX_FINDINGS 1000  /* also of slips, where the rest go untold */
#define CONF_LONGEST_VALUE 4095 /* of a key that drover acts on; host lists aside */

/* The last value given for each key of one table, at the index of the key's first row. */
struct section {
    const struct key *keys;
    struct setting *given;
    size_t size;
    struct setting unknown; /* the last one whose key has no row */
};

/* The table of keys writes here: into `conf`, or into a field that `conf` is derived from. */
struct load {
    struct conf conf;
    struct reader reader;

    struct node_choice choice;
    bool is_for_client;
    char host[HOST_NAME_MAX + 1];
    char short_host[HOST_NAME_MAX + 1];
    struct section node_defaults;
    struct section node_line; /* the one being read */
    struct section own_line;  /* the best match for this node so far */
    int own_match;
    bool writes_own_line; /* with -Z, for a name that the files lack */
    size_t nodes_expanded;
    char *node_by_alias; /* set where the files must be read again, as this node */

    struct conf_controller old_primary, old_backup;
    uint32_t slurmd_port;
    uint32_t sockets_per_board;
    uint32_t reserved_count;
    bool reserve_lowest;
    bool no_ipv4;
    bool has_auth_tokens, has_cred_tokens;
    bool has_helpers, has_tree, has_blocks, has_stepmgr;
    bool has_private_data, ignores_private_data;
    const char *metrics_users;
    struct setting topology_plugin;
    const char *plugstack;
    bool has_namespace;
    const char *private_folders; /* with commas between them */
    const char *gres_names;
};

/* conf.c */
const char *load_keep(struct load *load, const char *text);

/* findings.c */
int load_add_finding(struct load *load, const struct setting *setting, const char *reason,
                     bool fatal, struct err *err);
void load_add_slip(struct load *load, const struct setting *setting, const char *format, ...)
    PRINTF(3);

/* section.c */
struct section section_new(const struct key *keys);
void section_clear(struct section *section);
void section_copy(struct section *to, const struct section *from);
/* The key's first row, or NULL. */
const struct key *section_find(const struct section *section, const char *name);
/* For a key of the table. The value is NULL if it was not given. */
struct setting *section_setting(const struct section *section, const char *name);
const char *section_value(const struct section *section, const char *name);
/* A NULL `key` stands for one that the table lacks. */
void section_set(struct section *section, const struct key *key, const struct setting *setting);
/* As section_set, for a key of the table that a file should have only once. */
void section_set_once(struct section *section, struct load *load, const struct key *key,
                      const struct setting *setting);
/* For the value of a key that drover acts on. */
int check_value(struct load *load, const struct setting *setting, struct err *err);
/* Parses the defaults and then what was given, in the table's order, and notes the findings. */
int section_apply(const struct section *section, struct load *load, struct err *err);

/* lines.c */
/* Falls back on ControlMachine and its like, once slurm.conf is applied. */
int controllers_finish(struct load *load, const struct section *section, struct err *err);

/* nodes.c */
/*
 * Applies this node's line, once slurm.conf is read. If only an alias of the host names a node, it
 * sets `node_by_alias` and fails, and the caller reads the files again.
 */
int nodes_apply_own(struct load *load, struct err *err);
/* Fills in what depends on other nodes and keys, once slurm.conf is applied. */
void nodes_finish(struct load *load);

/* dynamic.c */
/* Adds the line of a new dynamic node. `parameters` is SlurmdParameters, or NULL. */
int dynamic_add_node(struct load *load, const char *parameters, struct err *err);

/* helpers.c and topology_conf.c */
int helpers_read(struct load *load, struct err *err);
int topology_read(struct load *load, struct err *err);

/* alias.c */
/* Adds the other names that the name service has for `host`, in the order that Slurm tries them. */
void host_aliases(const char *host, struct strv *names);

/* ranges.c */
/* Marks the numbers of "0-3,8" among `count`. False, with a slip, if the list is unusable. */
bool ranges_read(struct load *load, const struct setting *list, bool *marks, uint32_t count);
/* The marks as a tidy list. The caller frees it. */
char *ranges_text(const bool *marks, uint32_t count);

/* reserved.c */
/* Picks the reserved cores and memory, once slurm.conf is applied. */
void reserved_finish(struct load *load);

/* plugstack.c */
int plugstack_read(struct load *load, struct err *err);

/* namespace_conf.c and namespace_yaml.c */
int namespace_read(struct load *load, struct err *err);
int namespace_read_yaml(struct load *load, const char *path, struct err *err);
/* `backing` and `options` may be NULL. */
int namespace_add_folder(struct load *load, const char *path, const char *backing,
                         const char *options, struct err *err);

/* oci_conf.c */
/* Once oci.conf is applied. */
int oci_check(struct load *load, const char *path, struct err *err);
