/* auth/munge and cred/munge: munged seals and opens each credential. */
#include "proto/auth_ops.h"
#include "proto/k12.h"

#include <ctype.h>
#include <munge.h>
#include <time.h>

static void cleanup_context(munge_ctx_t *context)
{
    munge_ctx_destroy(*context);
}

#define AUTO_CONTEXT __attribute__((cleanup(cleanup_context)))

/* Making a context and setting its options fail only for want of memory. */
static munge_ctx_t new_context(const struct auth_options *options)
{
    munge_ctx_t context = munge_ctx_create();
    if (!context || (options->socket && munge_ctx_set(context, MUNGE_OPT_SOCKET, options->socket)))
        abort();
    return context;
}

static const char *munge_cause(munge_ctx_t context, munge_err_t code)
{
    const char *detail = munge_ctx_strerror(context);
    return detail ? detail : munge_strerror(code);
}

static char *seal(const struct auth_options *options, struct bytes payload, uid_t reader,
                  struct err *err)
{
    AUTO_CONTEXT munge_ctx_t context = new_context(options);
    char *credential = NULL;
    munge_err_t code = munge_ctx_set(context, MUNGE_OPT_TTL, options->ttl_seconds);
    if (code == EMUNGE_SUCCESS)
        code = munge_ctx_set(context, MUNGE_OPT_UID_RESTRICTION, reader);
    if (code == EMUNGE_SUCCESS)
        code = munge_encode(&credential, context, payload.data, (int)payload.size);
    if (code != EMUNGE_SUCCESS)
        err_fill(err, 0, "munged did not sign: %s", munge_cause(context, code));
    return credential;
}

/*
 * munged skips white space and the spare bits at the end, so one credential has many spellings.
 * They all agree in their first letters, which hold the random IV and the MAC.
 */
static void take_fingerprint(const char *credential, struct auth_sender *sender)
{
    uint8_t letters[64];
    size_t count = 0;
    for (; *credential && count < sizeof letters; credential++)
        if (!isspace((unsigned char)*credential))
            letters[count++] = *credential;
    k12((struct bytes){ letters, count }, (struct bytes){ 0 }, sender->fingerprint,
        sizeof sender->fingerprint);
}

static enum auth_status status_of(munge_err_t code)
{
    switch (code) {
    case EMUNGE_SUCCESS:
        return AUTH_OK;
    case EMUNGE_CRED_REPLAYED:
        return AUTH_REPLAYED;
    case EMUNGE_CRED_EXPIRED:
        return AUTH_EXPIRED;
    case EMUNGE_CRED_REWOUND:
        return AUTH_REWOUND;
    case EMUNGE_CRED_UNAUTHORIZED:
        return AUTH_NOT_FOR_US;
    case EMUNGE_SOCKET:
    case EMUNGE_TIMEOUT:
    case EMUNGE_NO_MEMORY:
        return AUTH_UNAVAILABLE;
    default:
        return AUTH_INVALID;
    }
}

static void explain(enum auth_status status, const struct auth_sender *sender, const char *cause,
                    struct err *err)
{
    long long age = time(NULL) - sender->signed_at;
    if (status == AUTH_REPLAYED)
        err_fill(err, 0, "the credential of uid %u was used before", sender->uid);
    else if (status == AUTH_EXPIRED)
        err_fill(err, 0, "the credential expired: it was made %lld s ago by this node's clock",
                 age);
    else if (status == AUTH_REWOUND)
        err_fill(err, 0, "the sender's clock is %lld s ahead of this node's", -age);
    else if (status == AUTH_UNAVAILABLE)
        err_fill(err, 0, "munged does not answer: %s", cause);
    else if (status == AUTH_NOT_FOR_US)
        err_fill(err, 0, "the credential is for another user to read: %s", cause);
    else if (status == AUTH_INVALID)
        err_fill(err, 0, "the credential is damaged or made with another MUNGE key: %s", cause);
}

static enum auth_status open_credential(const struct auth_options *options, const char *credential,
                                        UNUSED enum auth_purpose purpose,
                                        struct auth_sender *sender, struct buf *payload,
                                        struct err *err)
{
    AUTO_CONTEXT munge_ctx_t context = new_context(options);
    void *data = NULL;
    int size = 0, ttl = 0;
    munge_err_t code = munge_decode(credential, context, &data, &size, &sender->uid, &sender->gid);
    *payload = (struct buf){ data, size, size };
    AUTO_FREE char *cause = xstrdup(munge_cause(context, code)); /* munge_ctx_get() clears it */

    time_t signed_at = 0;
    munge_ctx_get(context, MUNGE_OPT_ENCODE_TIME, &signed_at);
    munge_ctx_get(context, MUNGE_OPT_TTL, &ttl);
    sender->signed_at = signed_at;
    sender->expires = sender->signed_at + ttl;
    take_fingerprint(credential, sender);
    explain(status_of(code), sender, cause, err);
    return status_of(code);
}

const struct auth_ops auth_munge = { "auth/munge", seal, open_credential };
