/* NodeName lines: where every node listens, which of them this is, and what hardware it claims. */
#include "common/alloc.h"
#include "proto/hostlist.h"
#include "slurmd/conf/keys.h"
#include "slurmd/conf/node_table.h"

#include <string.h>

/* How well a node's host fits this machine. An alias would rank just above localhost. */
enum {
    MATCH_NONE,
    MATCH_LOCALHOST,
    MATCH_FULL_NAME,
    MATCH_SHORT_NAME,
    MATCH_WANTED,
};

/* The lists of one line. Each is empty, has one item for all nodes, or has an item for each. */
struct node_lists {
    struct strv names, hosts, addresses, ports;
};

static void clear_lists(struct node_lists *lists)
{
    strv_clear(&lists->names);
    strv_clear(&lists->hosts);
    strv_clear(&lists->addresses);
    strv_clear(&lists->ports);
}

static int expand(const char *key, const char *text, size_t nodes, struct strv *list,
                  struct err *err)
{
    if (text && hostlist_expand(text, list, err) < 0)
        return err_wrap(err, "%s", key);
    if (list->count > 1 && list->count < nodes)
        return err_set(err, 0, "%s has %zu values for %zu nodes", key, list->count, nodes);
    return 0;
}

static int expand_lists(struct load *load, const char *names, struct node_lists *lists,
                        struct err *err)
{
    if (expand("NodeName", names, 0, &lists->names, err) < 0)
        return -1;
    size_t nodes = lists->names.count;
    if (nodes == 0)
        return err_set(err, 0, "NodeName names no node");

    const struct section *line = &load->node_line;
    const char *ports = section_value(line, "Port");
    bool bare_range = ports && *ports != '[' && strchr(ports, '-');
    AUTO_FREE char *bracketed = bare_range ? xasprintf("[%s]", ports) : NULL;
    if (expand("NodeHostname", section_value(line, "NodeHostname"), nodes, &lists->hosts, err) ||
        expand("NodeAddr", section_value(line, "NodeAddr"), nodes, &lists->addresses, err) ||
        expand("Port", bracketed ?: ports, nodes, &lists->ports, err))
        return -1;
    if (lists->ports.count > nodes)
        return err_set(err, 0, "Port has %zu values for %zu nodes", lists->ports.count, nodes);

    /* Slurm allows spare hosts and addresses. They count, since expanding them takes time. */
    load->nodes_expanded += MAX(nodes, MAX(lists->hosts.count, lists->addresses.count));
    if (load->nodes_expanded > CONF_MAX_NODES)
        return err_set(err, 0, "more than %d nodes", CONF_MAX_NODES);
    return 0;
}

static const char *item_for(const struct strv *list, size_t node)
{
    return list->count ? list->items[list->count == 1 ? 0 : node] : NULL;
}

/* Most nodes have one string for their name, host and address. */
static const char *keep_unless_same(struct load *load, const char *text, const char *kept)
{
    return text && strcmp(text, kept) != 0 ? load_keep(load, text) : kept;
}

static int match(const struct load *load, const struct conf_node *node)
{
    if (load->choice.name)
        return strcmp(node->name, load->choice.name) == 0 ? MATCH_WANTED : MATCH_NONE;
    if (strcmp(node->host, load->short_host) == 0)
        return MATCH_SHORT_NAME;
    if (strcmp(node->host, load->host) == 0)
        return MATCH_FULL_NAME;
    return strcmp(node->host, "localhost") == 0 ? MATCH_LOCALHOST : MATCH_NONE;
}

static int add_node(struct load *load, const struct node_lists *lists, size_t i, struct err *err)
{
    char *after_port = NULL;
    const char *port_text = item_for(&lists->ports, i);
    long port = port_text ? strtol(port_text, &after_port, 10) : 0; /* SlurmdPort may come later */
    if (port_text && (port < 1 || port > UINT16_MAX))
        return err_set(err, 0, "Port=%s: expected a port from 1 to 65535", port_text);
    if (after_port && *after_port && i == 0)
        load_add_slip(load, section_setting(&load->node_line, "Port"),
                      "what follows the digits is ignored");

    struct conf_node node = { .name = load_keep(load, lists->names.items[i]), .port = port };
    const char *state = section_value(&load->node_line, "State") ?: "";
    node.may_move = strcasestr(state, "CLOUD") || strcasestr(state, "FUTURE");
    node.host = keep_unless_same(load, item_for(&lists->hosts, i), node.name);
    node.address = keep_unless_same(load, item_for(&lists->addresses, i), node.host);
    if (!node_table_add(load->conf.nodes, &node))
        return err_set(err, 0, "node %s is defined twice", node.name);

    int rank = match(load, &node);
    if (rank > load->own_match) {
        load->own_match = rank;
        load->conf.node = node;
        section_copy(&load->own_line, &load->node_line);
    }
    return 0;
}

static int read_node_keys(struct section *section, struct setting *line, struct err *err)
{
    int found;
    while ((found = reader_next(line, err)) > 0)
        section_set(section, section_find(section, line->key), line);
    return found;
}

static int read_defaults(struct section *defaults, struct setting *line, struct err *err)
{
    if (read_node_keys(defaults, line, err) < 0)
        return -1;
    if (section_value(defaults, "NodeHostname") || section_value(defaults, "NodeAddr"))
        return err_set(err, 0, "NodeName=DEFAULT cannot have a NodeHostname or a NodeAddr");
    return 0;
}

int parse_node_line(struct load *load, struct setting *line, struct err *err)
{
    const char *names = line->value;
    if (strcasecmp(names, "DEFAULT") == 0)
        return read_defaults(&load->node_defaults, line, err);

    section_copy(&load->node_line, &load->node_defaults);
    __attribute__((cleanup(clear_lists))) struct node_lists lists = { 0 };
    if (read_node_keys(&load->node_line, line, err) < 0 ||
        expand_lists(load, names, &lists, err) < 0)
        return -1;
    for (size_t i = 0; i < lists.names.count; i++)
        if (add_node(load, &lists, i, err) < 0)
            return -1;
    return 0;
}

/* Slurm makes 1 of a count that is given as 0, and does not infer it. */
static void mend_zeroes(struct load *load)
{
    struct cpu_layout *layout = &load->conf.layout;
    const struct {
        const char *key;
        uint32_t *count;
    } counts[] = { { "CPUs", &layout->cpus },
                   { "Procs", &layout->cpus },
                   { "Boards", &layout->boards },
                   { "Sockets", &layout->sockets },
                   { "SocketsPerBoard", &load->sockets_per_board },
                   { "CoresPerSocket", &layout->cores },
                   { "ThreadsPerCore", &layout->threads } };
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const struct setting *given = section_setting(&load->own_line, counts[i].key);
        if (!given->value || *counts[i].count)
            continue;
        *counts[i].count = 1;
        load_add_slip(load, given, "it is read as 1");
    }
}

static void blame_if_given(struct load *load, const char *key, const char *why)
{
    if (section_value(&load->own_line, key))
        load_add_slip(load, section_setting(&load->own_line, key), "%s, so it is ignored", why);
}

/* Infers what the line leaves out, and mends what does not add up, as the controller does. */
static void complete_layout(struct load *load)
{
    struct cpu_layout *layout = &load->conf.layout;
    mend_zeroes(load);
    layout->boards = MAX(layout->boards, 1);
    layout->cores = MAX(layout->cores, 1);
    layout->threads = MAX(layout->threads, 1);
    uint32_t per_socket = layout->cores * layout->threads;

    if (load->sockets_per_board) {
        blame_if_given(load, "Sockets", "the node has SocketsPerBoard");
        layout->sockets = layout->boards * load->sockets_per_board;
    } else if (!layout->sockets) {
        bool divides = layout->cpus && layout->cpus % per_socket == 0;
        layout->sockets = divides ? layout->cpus / per_socket : layout->boards;
    }
    if (layout->sockets < layout->boards) {
        blame_if_given(load, "Boards", "the node has fewer sockets");
        layout->boards = 1;
    }

    uint32_t threads = layout->sockets * per_socket;
    if (layout->cpus == layout->sockets || layout->cpus == layout->sockets * layout->cores ||
        layout->cpus == threads)
        return;
    blame_if_given(load, section_value(&load->own_line, "CPUs") ? "CPUs" : "Procs",
                   "it counts neither the node's sockets, its cores nor its threads");
    layout->cpus = threads;
}

/* Only where the host's own names fail, since the name service may be slow. */
static const char *find_by_alias(const struct load *load)
{
    AUTO_STRV struct strv aliases = { 0 };
    host_aliases(load->host, &aliases);
    const struct node_table *table = load->conf.nodes;
    for (size_t alias = 0; alias < aliases.count; alias++)
        for (size_t i = 0; i < table->count; i++)
            if (strcmp(table->nodes[i].host, aliases.items[alias]) == 0)
                return table->nodes[i].name;
    return NULL;
}

int nodes_apply_own(struct load *load, struct err *err)
{
    struct conf *conf = &load->conf;
    if (load->is_for_client) {
        conf->node = (struct conf_node){ "", "", "" };
        complete_layout(load);
        return 0;
    }
    const char *other =
        !load->choice.name && load->own_match < MATCH_FULL_NAME ? find_by_alias(load) : NULL;
    if (other) {
        load->node_by_alias = xstrdup(other);
        return err_set(err, 0, "this host is node %s", other);
    }
    if (!load->own_match && load->choice.name)
        return err_set(err, 0, "%s has no node called %s", conf->path, load->choice.name);
    if (!load->own_match)
        return err_set(err, 0, "%s has no node on the host %s: name one with -N", conf->path,
                       load->short_host);
    if (section_apply(&load->own_line, load, err) < 0)
        return -1;

    struct cpu_layout *layout = &conf->layout;
    complete_layout(load);
    if ((uint64_t)layout->sockets * layout->cores * layout->threads > UINT16_MAX)
        return err_set(err, 0, "%s: node %s has more than %d threads", conf->path, conf->node.name,
                       UINT16_MAX);
    return 0;
}

void nodes_finish(struct load *load)
{
    struct conf *conf = &load->conf;
    /*
     * The files do not say where cloud, future and dynamic nodes run. One with a port other than
     * SlurmdPort is taken to share its host, since it would need none otherwise.
     */
    conf->shares_host =
        conf->node.may_move && conf->node.port && conf->node.port != load->slurmd_port;
    conf->node.port = conf->node.port ?: load->slurmd_port;
    for (size_t i = 0; i < conf->nodes->count; i++) {
        struct conf_node *node = &conf->nodes->nodes[i];
        node->port = node->port ?: load->slurmd_port;
        if (node->name != conf->node.name && (strcmp(node->host, conf->node.host) == 0 ||
                                              strcmp(node->address, conf->node.address) == 0))
            conf->shares_host = true;
    }
}
