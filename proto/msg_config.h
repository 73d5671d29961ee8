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
