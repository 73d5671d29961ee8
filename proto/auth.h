/* Signs and verifies, by MUNGE or with tokens. Every call may block, and any thread may make one.
 */
#pragma once

#include "common/err.h"
#include "common/strv.h"
#include "proto/cred.h"
#include "proto/frame.h"
#include "proto/token_keys.h"

#define AUTH_ANY_READER ((uid_t)-1)

enum auth_type {
    AUTH_TYPE_MUNGE,
    AUTH_TYPE_SLURM,
};

/* NULL and 0 are the defaults. */
struct auth_options {
    const char *socket; /* munged's */
    int ttl_seconds;
    enum auth_type type, cred_type; /* of messages, and of all other credentials */
    struct token_keys *keys;        /* without them, the sack socket signs tokens */
    const char *cluster;
};

/* What a credential is made for. A token says so, and is good for nothing else. */
enum auth_purpose {
    PURPOSE_MESSAGE,
    PURPOSE_LAUNCH,
    PURPOSE_BCAST,
    PURPOSE_ADDRESSES,
};

enum auth_status {
    AUTH_OK,
    AUTH_REPLAYED,     /* munged has seen it before, and all else is in order */
    AUTH_UNAVAILABLE,  /* munged does not answer, or the turn came too late; try again */
    AUTH_MISSING,      /* there is no credential */
    AUTH_MALFORMED,    /* not of this AuthType, or not a token that drover takes */
    AUTH_INVALID,      /* damaged, forged, or made with another key */
    AUTH_NOT_FOR_US,   /* restricted to another reader */
    AUTH_EXPIRED,      /* too old, or the sender's clock is behind */
    AUTH_REWOUND,      /* the sender's clock is ahead */
    AUTH_MISMATCH,     /* made for other content, or another purpose */
    AUTH_UNKNOWN_HASH, /* by a HashPlugin that drover lacks, or one that leaves the body open */
};

/* For a caller to whom a replay is no fault, or who judges that itself. */
static inline bool auth_is_genuine(enum auth_status status)
{
    return status == AUTH_OK || status == AUTH_REPLAYED;
}

/* Filled for AUTH_OK and AUTH_REPLAYED, and for a clock's or the content's fault. */
struct auth_sender {
    uid_t uid; /* otherwise -1 */
    gid_t gid;
    int64_t signed_at, expires;
    uint8_t fingerprint[16]; /* MUNGE only: the same for every spelling, to judge replay by */
};

/*
 * Returns a credential for the frame's type, dialect and body that only `reader` can verify, or
 * NULL on failure. The caller frees it.
 */
char *auth_sign(const struct auth_options *options, const struct frame *frame, uid_t reader,
                struct err *err);

/* Checks the frame's credential against its type and body. `err` explains all but AUTH_OK. */
enum auth_status auth_verify(const struct auth_options *options, const struct frame *frame,
                             struct auth_sender *sender, struct err *err);

/* The same for a job's or sbcast's credential. The caller checks that root or SlurmUser signed. */
enum auth_status auth_verify_signature(const struct auth_options *options,
                                       const struct signature *signature, enum auth_purpose purpose,
                                       struct auth_sender *signer, struct err *err);

/* Likewise for the list of addresses in a forwarded message, which it adds to `peers`. */
enum auth_status auth_verify_addresses(const struct auth_options *options, const char *credential,
                                       struct auth_sender *signer, struct strv *peers,
                                       struct err *err);
