/* The tree up which a step's nodes report that they are done. Stock nodes compute the same one. */
#pragma once

#include "common/base.h"

enum {
    COMPLETION_TREE_WIDTH = 7
};

struct tree_place {
    int64_t parent;       /* a rank, or -1 for the controller */
    uint32_t descendants; /* the ranks that follow this one's */
    uint32_t height;      /* of a full tree below this node */
};

struct tree_place tree_place_of(uint32_t rank, uint32_t node_count, uint32_t width);
