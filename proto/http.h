/* As much of HTTP as a probe needs. It shares Slurm's port, where no frame begins with a letter. */
#pragma once

#include "common/err.h"
#include "proto/buf.h"

#include <sys/types.h>

#define HTTP_MAX_BYTES (8 * KIB)

/* Whether a connection's first four bytes are those of a GET or a HEAD. */
bool http_begins(const uint8_t *prefix);
/* 0 once the request's head is whole; else how many more bytes it may have, or -1. */
ssize_t http_missing(struct bytes got, struct err *err);

struct http_request {
    char path[64]; /* without the query; empty if the request is malformed or the path longer */
    bool wants_body;
};

struct http_request http_decode(struct bytes head);

/* `status` is such as "200 OK". `text` may be NULL. The connection must close after it. */
void http_answer(const struct http_request *request, const char *status, const char *text,
                 struct buf *out);
