/* Where other nodes listen, as the controller signs it for nodes that no name service knows. */
#pragma once

#include "common/err.h"
#include "common/strv.h"
#include "proto/cred.h"

/* A list of peers has a "NAME=ADDRESS PORT" for each. Sort it after adding by hand. */
void peers_add(struct strv *peers, const char *name, const char *address, uint16_t port);
void peers_sort(struct strv *peers);
/* Adds those of `nodes`, a host list, that have an address at their place in `addresses`. */
int peers_add_all(struct strv *peers, const char *nodes, const struct addresses *addresses,
                  struct err *err);

/* From the credential in a forwarded message: MUNGE's payload, or a token. Neither verifies it. */
int peers_of_payload(struct strv *peers, struct bytes payload, struct err *err);
int peers_of_token(struct strv *peers, const char *token, struct err *err);

struct peer_address {
    char host[256];
    uint16_t port;
};

/* `peers` may be NULL. */
bool peers_find(const struct strv *peers, const char *name, struct peer_address *found);
