#include "slurmd/steps/tree.h"

enum {
    WIDTH = 7
};

/* Ranks number the smallest full tree that holds them all, each node before those below it. */
struct tree_place tree_place_of(uint32_t rank, uint32_t node_count)
{
    struct tree_place place = { .parent = -1 };
    if (node_count < WIDTH)
        return place;
    uint64_t size = 1; /* of the subtree at `at` */
    for (; size < node_count; size = size * WIDTH + 1)
        place.height++;
    for (uint32_t at = 0; at != rank; place.height--) {
        size /= WIDTH;
        place.parent = at;
        at += 1 + (rank - at - 1) / size * size;
    }
    place.descendants = MIN(size - 1, node_count - rank - 1);
    return place;
}
