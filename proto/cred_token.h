/*
 * Under cred/slurm a credential is one token. These read it into the usual structs, on its own
 * word: auth_verify_signature() checks it. Private to proto/.
 */
#pragma once

#include "proto/cred.h"
#include "proto/wire.h"

/* Whether a token comes next, rather than a credential's fields. */
bool cred_token_follows(const struct wire *wire);

/* `fields` is the table of the token's payload. */
int cred_token_read_job(struct wire *wire, const struct field *fields, struct job_cred *cred);
int cred_token_read_bcast(struct wire *wire, struct bcast_cred *cred);
