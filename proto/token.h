/* The JSON web tokens of auth/slurm and cred/slurm. See docs/maintainer/protocol.md. */
#pragma once

#include "proto/auth.h"

#include <jansson.h>

/* Room for the addresses of 30,000 nodes. */
#define TOKEN_MAX_BYTES (4 * MIB)

/* Whether the bytes begin as a token does, rather than as a credential of MUNGE's. */
bool token_begins(const void *bytes, size_t size);

struct token_request {
    const char *context;
    uid_t uid, reader;
    gid_t gid;
    struct bytes payload;
    json_t *identity; /* optional */
};

/* With `options->keys`. The caller frees it. */
char *token_sign(const struct auth_options *options, const struct token_request *request);

/*
 * Checks the algorithm, the key, the time, the purpose, and that `reader` may read it. With AUTH_OK
 * it sets `*claims`, which the caller releases.
 */
enum auth_status token_verify(const struct token_keys *keys, const char *token,
                              enum auth_purpose purpose, uid_t reader, struct auth_sender *sender,
                              json_t **claims, struct err *err);

/* The claims, on the token's own word; or NULL. The limit is for one that anybody wrote. */
json_t *token_peek(const char *token, size_t most_values, struct err *err);

/* Returns false, and leaves `*number`, unless the value is a whole number that fits. */
bool token_number(const json_t *value, uint32_t *number);
/* A token without one has an empty payload. */
int token_payload(const json_t *claims, struct buf *payload, struct err *err);
