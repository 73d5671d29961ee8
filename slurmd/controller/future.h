/* With -F the controller picks the node's name. This blocks, since all else depends on that name.
 */
#pragma once

#include "slurmd/conf/node.h"

/*
 * `reading` is of the machine as a new node. Waits for a controller, and returns the name, which
 * the caller frees; or NULL. `feature` may be NULL.
 */
char *future_find_name(const struct node_reading *reading, const char *feature, struct err *err);
