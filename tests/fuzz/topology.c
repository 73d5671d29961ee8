/* The input as each of topology.conf, topology.yaml and helpers.conf. */
#include "common/file.h"
#include "slurmd/conf/conf.h"
#include "tests/fuzz/fuzz.h"

static void put(const char *name, const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert(fd >= 0 && write_all(fd, bytes, size) == 0);
}

static void load(const char *setting, const char *name, struct bytes content)
{
    AUTO_FREE char *site = xasprintf("ClusterName=c\nSlurmctldHost=h\nNodeName=n1\n%s", setting);
    struct err err = { 0 };
    put("slurm.conf", site, strlen(site));
    put(name, content.data, content.size);
    struct conf *conf = conf_load("./slurm.conf", "n1", &err);
    unlink(name);
    assert(conf ? strstr(conf->topology_address, "n1") : strstr(err.text, name));
    conf_free(conf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = text_of(data, size);
    if (strcasestr(text, "include") || strchr(text, '\\')) /* it would read the machine's files */
        return 0;
    struct bytes content = { data, size };
    load("TopologyPlugin=topology/tree", "topology.conf", content);
    load("TopologyPlugin=topology/block", "topology.conf", content);
    load("NodeFeaturesPlugins=node_features/helpers", "helpers.conf", content);
    load("", "topology.yaml", content);
    return 0;
}
