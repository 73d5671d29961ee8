/* Turns the bodies of messages into structs, and back. See docs/maintainer/protocol.md. */
#pragma once

#include "common/err.h"
#include "proto/arena.h"
#include "proto/codes.h"
#include "proto/dialect.h"
#include "proto/msg_config.h"
#include "proto/msg_job.h"
#include "proto/msg_node.h"
#include "proto/msg_step.h"

/* "batch launch"; never NULL */
const char *msg_name(enum msg_type type);

/* Whether drover can read and write this type in this dialect. */
bool msg_known(enum msg_type type, enum dialect dialect);

/* Whether this type answers a request on the same connection. */
bool msg_is_reply(enum msg_type type);

/*
 * Returns the struct that enum msg_type names (for a type with no body, just not NULL), or NULL.
 * It owns all that it points to, and arena_free() frees it. The code is EPROTONOSUPPORT for a type,
 * dialect or plugin that drover lacks.
 */
void *msg_decode(enum msg_type type, enum dialect dialect, struct bytes body, struct err *err);

/* Appends the body to `out`. `msg` is NULL for a type with no body. */
int msg_encode(enum msg_type type, enum dialect dialect, const void *msg, struct buf *out,
               struct err *err);
