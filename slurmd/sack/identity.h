/* A token's claim "id", by which a controller or a node that lacks the user learns who that is. */
#pragma once

#include "common/err.h"

#include <jansson.h>
#include <sys/types.h>

/* It asks the name service, so it may hang. A user that has no entry leaves `*identity` NULL. */
int identity_of(uid_t uid, json_t **identity, struct err *err);
