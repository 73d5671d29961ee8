/* A token's parts are in base64 for URLs, and its payload in the standard kind. */
#pragma once

#include "proto/buf.h"

/* The caller frees both. The second has no padding. */
char *base64_encode(struct bytes bytes);
char *base64_encode_for_url(struct bytes bytes);

/* Takes either kind, with or without padding. `out` must be empty. */
bool base64_decode(const char *text, size_t length, struct buf *out);
