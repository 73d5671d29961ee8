#include "slurmd/steps/tree.h"

/* Ranks number the smallest full tree that holds them all, each node before those below it. */
struct tree_place tree_place_of(uint32_t rank, uint32_t node_count, uint32_t width)
{
    struct tree_place place = { .parent = -1 };
    if (node_count < width)
        return place;
    uint64_t size = 1; /* of the subtree at `at` */
    for (; size < node_count; size = size * width + 1)
        place.height++;
    for (uint32_t at = 0; at != rank && size > 1; place.height--) {
        size = (size - 1) / width;
        place.parent = at;
        at += 1 + (rank - at - 1) / size * size;
    }
    place.descendants = MIN(size - 1, node_count - rank - 1);
    return place;
}
