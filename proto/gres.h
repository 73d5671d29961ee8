/* Generic resources, such as GPUs, as messages describe them. */
#pragma once

#include "proto/types.h"

/* The id that stands for a name such as "gpu". */
uint32_t gres_id(const char *name);

struct device_counts {
    ARRAY_OF(struct u64s);
};

/* What a job or step holds on each of the job's nodes. Any array may be empty. */
struct gres_share {
    uint32_t node_count;
    struct u64s counts;
    struct bitmaps devices;          /* a bit is a position in the node's gres.conf list */
    struct device_counts per_device; /* of a shared GRES, such as shards */
};

/* A record of a job's or a step's credential, or for a prolog: then only `id` and `share`. */
struct gres {
    uint32_t id;
    const char *type; /* of a step only in newer dialects */
    uint16_t flags;
    uint64_t wanted, per_node, per_socket, per_task, total;
    uint16_t cpus_per_unit;
    uint16_t tasks_per_unit; /* of a job only */
    uint64_t memory_per_unit_mib;
    struct bitmap nodes_in_use; /* of a step only */
    struct gres_share share;
};

struct gres_list {
    ARRAY_OF(struct gres);
};

enum node_gres_flag {
    GRES_HAS_MULTIPLE_FILES = 0x1,
    GRES_HAS_FILE = 0x2,
    GRES_HAS_TYPE = 0x4,
    GRES_COUNT_ONLY = 0x8,
    GRES_ENV_NVML = 0x20,
    GRES_ENV_RSMI = 0x40,
    GRES_ENV_OPENCL = 0x80,
    GRES_ENV_DEFAULT = 0x100,
    GRES_SHARED = 0x200,
    GRES_ONE_SHARING = 0x400, /* only one GPU of the node is shared at a time */
    GRES_ENV_ONEAPI = 0x800,
    GRES_EXPLICIT = 0x1000, /* this and the rest mean nothing to Slurm 22.05 */
    GRES_ENV_UUID = 0x4000,
    GRES_DETECTED = 0x8000,
    GRES_MIG = 0x20000,
};

/* A line of gres.conf, as a node registers it. */
struct node_gres {
    uint32_t id;
    const char *name, *type;
    uint64_t count;
    uint32_t flags;
    uint32_t node_cpus;
    const char *cores, *links, *unique_id;
};

struct node_gres_list {
    ARRAY_OF(struct node_gres);
};
