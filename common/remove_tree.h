/* Removes what a user has filled, as root. */
#pragma once

#include "common/err.h"

/*
 * Removes `name` in the folder `parent`, and all beneath it, however deep. It follows no link and
 * enters no mount. What it cannot remove it leaves, and names the first such thing.
 */
int remove_tree(int parent, const char *name, struct err *err);
