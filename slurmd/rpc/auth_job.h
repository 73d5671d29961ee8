/*
 * Signing and verifying, by MUNGE or with tokens, off the loop. While that is unavailable, each
 * call keeps trying for MessageTimeout.
 */
#pragma once

#include "common/worker.h"
#include "proto/auth.h"
#include "slurmd/rpc/owner.h"

#include <ev.h>

struct auth_job {
    /* Set by the caller. What is pointed to must stay as it is until `done`. */
    void (*done)(struct auth_job *job);
    const struct frame *frame;
    const struct signature *signature; /* to verify in place of a frame */
    const char *addresses;             /* or this */
    enum auth_purpose purpose;         /* of either */
    uid_t reader;                      /* to sign for */
    bool caller_counts_failure;        /* since it knows the peer */

    enum auth_status status; /* AUTH_REPLAYED only for what is a replay to this node */
    char *credential;        /* what was signed; the caller frees it */
    struct strv peers;       /* that `addresses` lists; the caller clears it */
    struct auth_sender sender;
    struct err err;

    struct work_item item;
    enum worker_id worker;
    struct auth_options options;
    double deadline;
    bool expired; /* before a worker got to it */
    ev_timer pause;
};

void auth_job_sign(struct auth_job *job);
void auth_job_verify(struct auth_job *job);

/* What kind of failure a finished job met. */
enum auth_failure auth_job_failure(const struct auth_job *job);

/* Signs a ping in the background, at most once a second, so that auth_trouble stays fresh. */
void auth_probe(void);

/* Why the last call ended in AUTH_UNAVAILABLE, or NULL if it did not. */
const char *auth_trouble(void);
