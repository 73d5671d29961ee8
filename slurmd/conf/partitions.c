/* The one thing that a node needs of partitions: the most memory that a job may ask for. */
#include "common/alloc.h"
#include "common/env.h"
#include "slurmd/conf/keys.h"

#include <string.h>

/* The line is the controller's to judge, so nothing in it is an error here. */
int parse_partition_line(struct load *load, struct setting *line, UNUSED struct err *err)
{
    struct strv *limits = &load->conf.partition_memory;
    const char *name = strcasecmp(line->value, "DEFAULT") == 0 ? "DEFAULT" : line->value;
    AUTO_FREE char *limit = xstrdup(env_get(limits, "DEFAULT") ?: "");
    for (struct setting part = *line; reader_next(&part, &(struct err){ 0 }) > 0;) {
        bool is_per_cpu = strcasecmp(part.key, "MaxMemPerCPU") == 0;
        if (!is_per_cpu && strcasecmp(part.key, "MaxMemPerNode") != 0)
            continue;
        free(limit);
        limit = xasprintf("%c%s", is_per_cpu ? 'c' : 'n', part.value);
    }
    if (*limit)
        env_set_if(limits, name, limit);
    return 0;
}

/* 0 for none, as for UNLIMITED. */
static uint64_t mib_in(const char *text)
{
    return text ? MIN(strtoull(text, NULL, 10), UINT32_MAX) : 0;
}

uint64_t conf_most_memory(const struct conf *conf, const char *partition, uint32_t cpus)
{
    const char *own = partition ? env_get(&conf->partition_memory, partition) : NULL;
    uint64_t limit = own ? mib_in(own + 1) * (*own == 'c' ? cpus : 1) : 0;
    limit = limit ?: mib_in(conf->max_memory_per_cpu) * cpus ?: mib_in(conf->max_memory_per_node);
    uint64_t usable = conf->real_memory_mib - MIN(conf->reserved_memory_mib, conf->real_memory_mib);
    return MIN(limit ?: usable, usable);
}
