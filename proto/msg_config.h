/* The controller's account of its configuration, as `scontrol show config` asks for it. */
#pragma once

#include "proto/types.h"

enum debug_flag {
    DEBUG_NO_CONF_HASH = 0x20,
};

/* Only the start of the reply. */
struct msg_config_reply {
    int64_t now; /* by the controller's clock */
    const char *cluster_name;
    uint64_t debug_flags;
    uint32_t conf_hash;
};

struct config_file {
    const char *name;    /* as the sender wrote it: not yet fit for a path */
    const char *content; /* NULL if the file is empty */
    uint8_t exists, executable;
};

/* The files that a node without a slurm.conf gets from the controller. */
struct msg_config_files {
    struct {
        ARRAY_OF(struct config_file);
    } files;
};
