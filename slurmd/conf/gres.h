/*
 * This node's generic resources: Gres= of slurm.conf, merged with gres.conf. See
 * docs/admin/gpus.md.
 */
#pragma once

#include "common/strv.h"
#include "proto/gres.h"
#include "slurmd/conf/gpu_cards.h"

#define GRES_MAX_FILES 1024 /* on one node, which also bounds the units */
#define GRES_MAX_LINES 1024 /* for one node; also names in GresTypes and entries in Gres= */

/* What one bit of an allocation stands for: a GPU, say. */
struct gres_unit {
    const char *path;  /* of its first file */
    const char *cores; /* Slurm's abstract ones that are near it, as "0-3,8"; NULL for all */
    uint32_t *devices; /* positions in conf_gres.devices */
    size_t device_count;
    const struct gpu_card *card; /* if it was detected */
    const char *uuid;            /* or NULL */
    uint64_t mps_shares;
};

/* One name of GresTypes. It has units only if it has files. shard and mps use those of gpu. */
struct gres_kind {
    const char *name;
    uint32_t flags; /* of all its records together */
    struct gres_unit *units;
    size_t unit_count;
};

struct conf_gres {
    struct node_gres_list records; /* to register */
    struct strv record_files;
    struct gres_kind *kinds;
    size_t kind_count;
    struct strv devices;    /* each once, as cgroup/devices.h names them */
    bool constrained;       /* ConstrainDevices, where TaskPlugin names task/cgroup */
    enum gpu_method method; /* as it was asked for; nothing on a node that is to have no GPUs */
    struct gpu_cards cards;
    bool lacks_gpus; /* fewer were found than Gres= has, so a bit may stand for the wrong one */
};

struct load;
struct err;

/* Follows slurm.conf and cgroup.conf. ENODEV if a device's file is missing. */
int conf_gres_read(struct conf_gres *gres, struct load *load, struct err *err);
void conf_gres_clear(struct conf_gres *gres);
/* NULL if GresTypes lacks the name. */
const struct gres_kind *conf_gres_kind(const struct conf_gres *gres, const char *name);
/* What `slurmd -G` prints: a line for each record. */
void conf_gres_print(const struct conf_gres *gres, FILE *out);
