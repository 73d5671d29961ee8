/* The keys of auth/slurm: all of a slurm.key, or those that a slurm.jwks lists. */
#pragma once

#include "common/err.h"
#include "proto/buf.h"

struct token_key {
    char *id;        /* NULL in a slurm.key */
    int64_t expires; /* 0 for never */
    struct buf secret;
};

struct token_keys {
    char *path;
    bool is_list; /* a slurm.jwks */
    struct token_key *items;
    size_t count;
    size_t usual; /* the one to sign with, and to verify a token that names none */
    unsigned holders;
};

/* Returns them held once, or NULL. It refuses a file that is open to others. */
struct token_keys *token_keys_read(const char *path, bool is_list, struct err *err);
struct token_keys *token_keys_parse(struct bytes content, bool is_list, struct err *err);

/* Any thread may use held keys, but only one may call these. Both take NULL. */
struct token_keys *token_keys_hold(struct token_keys *keys);
void token_keys_release(struct token_keys *keys);

/* `id` may be NULL. Returns NULL for one that the list lacks. */
const struct token_key *token_keys_find(const struct token_keys *keys, const char *id);
