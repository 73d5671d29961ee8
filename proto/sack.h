/* The socket at which Slurm's commands, which have no key, get tokens signed and verified. */
#pragma once

#include "common/err.h"
#include "proto/buf.h"

#include <sys/types.h>

#define SACK_FOLDER "/run/slurm"
#define SACK_PATH SACK_FOLDER "/sack.socket"

/* Room for a token that names some thousands of groups. */
#define SACK_MAX_BYTES (256 * KIB)

enum sack_kind {
    SACK_SIGN = 64001,
    SACK_VERIFY,
};

struct sack_request {
    uint32_t kind;
    uint32_t reader; /* these two to sign */
    struct bytes payload;
    const char *token; /* to verify */
};

/* How many bytes a request still lacks, or -1. A connection carries one. */
ssize_t sack_missing(struct bytes got, struct err *err);
/* The request points into `bytes`. */
int sack_decode(struct bytes bytes, struct sack_request *request, struct err *err);

/* A refusal has no answer. */
void sack_answer_with_token(const char *token, struct buf *out);
void sack_answer_yes(struct buf *out);

/* The client's side: it blocks, and looks where Slurm's commands do. The caller frees it. */
char *sack_ask_to_sign(const char *cluster, uid_t reader, struct bytes payload, struct err *err);
