/* topology.conf, which TopologyPlugin asks for, unless a topology.yaml overrides both. */
#include "slurmd/conf/topology.h"

#include <strings.h>

struct listing {
    const char *key; /* that begins a line of the kind that counts */
    struct topology topology;
};

static int take_line(void *context, struct setting *part, struct err *err)
{
    struct listing *listing = context;
    if (strcasecmp(part->key, "BlockSizes") == 0 || strcasecmp(part->key, "BlockLevels") == 0)
        return reader_expect_end(part, err);
    if (strcasecmp(part->key, listing->key) != 0)
        return err_set(err, 0, "expected %s, found %.60s", listing->key, part->key);
    struct topology_unit unit = { part->value, .file = part->file, part->line };
    int more;
    while ((more = reader_next(part, err)) > 0)
        if (strcasecmp(part->key, "Nodes") == 0)
            unit.nodes = part->value;
        else if (strcasecmp(part->key, "Switches") == 0)
            unit.children = part->value;
        else if (strcasecmp(part->key, "LinkSpeed") != 0)
            return err_set(err, 0, "unknown key %.60s", part->key);
    if (unit.nodes && unit.children)
        return err_set(err, 0, "a switch has either Nodes or Switches");
    return more < 0 ? -1 : topology_add(&listing->topology, unit, err);
}

int topology_read(struct load *load, struct err *err)
{
    struct conf *conf = &load->conf;
    AUTO_FREE char *yaml = path_beside(conf->path, "topology.yaml");
    AUTO_FREE char *path = path_beside(conf->path, "topology.conf");
    conf->topology_address = conf->node.name;
    conf->topology_pattern = "node";
    if (!reader_finds_nothing(yaml))
        return topology_read_yaml(load, yaml, err);
    if (!load->has_tree && !load->has_blocks)
        return 0;
    if (reader_finds_nothing(path)) {
        load_add_slip(load, &load->topology_plugin,
                      "there is no topology.conf, so SLURM_TOPOLOGY_ADDR names only the node");
        return 0;
    }
    struct listing listing = { load->has_tree ? "SwitchName" : "BlockName" };
    int status = reader_read(&load->reader, path, take_line, &listing, err);
    AUTO_TOPOLOGY struct topology units = listing.topology;
    if (status < 0)
        return -1;
    return load->has_tree ? topology_place_in_tree(load, &units, err)
                          : topology_place_in_block(load, &units, err);
}
