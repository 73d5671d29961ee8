/* NodeName lines: where every node listens, which of them this is, and what hardware it claims. */
#include "common/alloc.h"
#include "proto/hostlist.h"
#include "slurmd/conf/keys.h"
#include "slurmd/conf/node_table.h"

#include <string.h>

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
    if (load->nodes_expanded > CONF_MOST_NODES)
        return err_set(err, 0, "more than %d nodes", CONF_MOST_NODES);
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

/* How well a node fits this machine: 0 for not at all. */
static int match(const struct load *load, const struct conf_node *node)
{
    if (load->wanted_node)
        return strcmp(node->name, load->wanted_node) == 0;
    const char *const rising[] = { "localhost", load->host, load->short_host };
    int rank = COUNT_OF(rising);
    while (rank > 0 && strcmp(node->host, rising[rank - 1]) != 0)
        rank--;
    return rank;
}

static int add_node(struct load *load, const struct node_lists *lists, size_t i, struct err *err)
{
    uint32_t port = 0; /* SlurmdPort may come later in the file */
    const char *port_text = item_for(&lists->ports, i);
    if (port_text && parse_port(load, &port, port_text, err) < 0)
        return err_wrap(err, "Port=%s", port_text);

    struct conf_node node = { .name = load_keep(load, lists->names.items[i]), .port = port };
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

/* Infers what the line leaves out, and mends what does not add up, as the controller does. */
static void complete_layout(struct cpu_layout *layout, uint32_t sockets_per_board)
{
    layout->boards = MAX(layout->boards, 1);
    layout->cores = MAX(layout->cores, 1);
    layout->threads = MAX(layout->threads, 1);
    uint32_t per_socket = layout->cores * layout->threads;

    if (sockets_per_board)
        layout->sockets = layout->boards * sockets_per_board;
    else if (!layout->sockets && layout->cpus && layout->cpus % per_socket == 0)
        layout->sockets = layout->cpus / per_socket;
    else if (!layout->sockets)
        layout->sockets = layout->boards;
    if (layout->sockets < layout->boards)
        layout->boards = 1;

    if (layout->cpus != layout->sockets && layout->cpus != layout->sockets * layout->cores)
        layout->cpus = layout->sockets * per_socket;
}

int nodes_apply_own(struct load *load, struct err *err)
{
    struct conf *conf = &load->conf;
    if (!load->own_match && load->wanted_node)
        return err_set(err, 0, "%s has no node called %s", conf->path, load->wanted_node);
    if (!load->own_match)
        return err_set(err, 0, "%s has no node on the host %s: name one with -N", conf->path,
                       load->short_host);
    if (section_apply(&load->own_line, load, err) < 0)
        return -1;

    struct cpu_layout *layout = &conf->layout;
    complete_layout(layout, load->sockets_per_board);
    if ((uint64_t)layout->sockets * layout->cores * layout->threads > UINT16_MAX)
        return err_set(err, 0, "%s: node %s has more than %d threads", conf->path, conf->node.name,
                       UINT16_MAX);
    return 0;
}

void nodes_finish(struct load *load)
{
    struct conf *conf = &load->conf;
    conf->node.port = conf->node.port ?: load->slurmd_port;
    for (size_t i = 0; i < conf->nodes->count; i++) {
        struct conf_node *node = &conf->nodes->nodes[i];
        node->port = node->port ?: load->slurmd_port;
        if (node->name != conf->node.name && (strcmp(node->host, conf->node.host) == 0 ||
                                              strcmp(node->address, conf->node.address) == 0))
            conf->shares_host = true;
    }
}
