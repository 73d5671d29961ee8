/*
 * Credentials of any AuthType, whose payload ties them to one message. See
 * docs/maintainer/protocol.md.
 */
#include "proto/auth.h"

#include "proto/auth_ops.h"
#include "proto/k12.h"
#include "proto/msg.h"
#include "proto/peers.h"
#include "proto/token.h"

#include <string.h>

#define DIGEST_BYTES 32

static const struct auth_ops *const types[] = {
    [AUTH_TYPE_MUNGE] = &auth_munge,
    [AUTH_TYPE_SLURM] = &auth_slurm,
};

/* The first byte of a payload. */
enum hash {
    HASH_TYPE_ONLY = 1,
    HASH_K12 = 2,
};

struct payload {
    uint8_t bytes[1 + DIGEST_BYTES];
    size_t size;
};

static bool predates_hashes(const struct frame *frame)
{
    return frame->dialect < V22_05;
}

static struct payload payload_of(const struct frame *frame, enum hash hash)
{
    struct payload payload = { .bytes = { hash } };
    uint16_t type = htons(frame->type);
    if (hash == HASH_K12) {
        k12(frame->body, (struct bytes){ (const uint8_t *)&type, sizeof type }, payload.bytes + 1,
            DIGEST_BYTES);
        payload.size = 1 + DIGEST_BYTES;
    } else {
        memcpy(payload.bytes + 1, predates_hashes(frame) ? &frame->type : &type, sizeof type);
        payload.size = 1 + sizeof type;
    }
    return payload;
}

char *auth_sign(const struct auth_options *options, const struct frame *frame, uid_t reader,
                struct err *err)
{
    struct payload payload = payload_of(frame, predates_hashes(frame) ? HASH_TYPE_ONLY : HASH_K12);
    return types[options->type]->seal(options, (struct bytes){ payload.bytes, payload.size },
                                      reader, err);
}

static enum auth_type type_of(const char *credential)
{
    return token_begins(credential, strlen(credential)) ? AUTH_TYPE_SLURM : AUTH_TYPE_MUNGE;
}

static enum auth_status open_credential(const struct auth_options *options, const char *credential,
                                        enum auth_purpose purpose, struct auth_sender *sender,
                                        struct buf *payload, struct err *err)
{
    enum auth_type type = purpose == PURPOSE_MESSAGE ? options->type : options->cred_type;
    *sender = (struct auth_sender){ .uid = -1, .gid = -1 };
    if (!credential) {
        err_fill(err, 0, "there is no credential");
        return AUTH_MISSING;
    }
    if (type_of(credential) != type) {
        err_fill(err, 0, "the credential is not of %s, which this node uses", types[type]->name);
        return AUTH_MALFORMED;
    }
    return types[type]->open(options, credential, purpose, sender, payload, err);
}

static bool holds(const struct buf *payload, const uint8_t *bytes, size_t size)
{
    return size > 0 && payload->size == size && memcmp(payload->data, bytes, size) == 0;
}

/*
 * A credential that covers only the message's type is enough for an empty body, or for a reply from
 * before 22.05, which had no hash of the body.
 */
static bool accepts(const struct frame *frame, enum hash hash)
{
    if (hash == HASH_TYPE_ONLY)
        return frame->body.size == 0 || (predates_hashes(frame) && msg_is_reply(frame->type));
    return hash == HASH_K12;
}

enum auth_status auth_verify(const struct auth_options *options, const struct frame *frame,
                             struct auth_sender *sender, struct err *err)
{
    AUTO_BUF struct buf payload = { 0 };
    enum auth_status status =
        open_credential(options, frame->credential, PURPOSE_MESSAGE, sender, &payload, err);
    if (!auth_is_genuine(status))
        return status;

    enum hash hash = payload.size > 0 ? payload.data[0] : 0;
    if (!accepts(frame, hash)) {
        err_fill(err, 0, "uid %u did not hash the body with KangarooTwelve (hash %u, dialect %u)",
                 sender->uid, hash, frame->dialect);
        return AUTH_UNKNOWN_HASH;
    }
    struct payload expected = payload_of(frame, hash);
    if (!holds(&payload, expected.bytes, expected.size)) {
        err_fill(err, 0, "uid %u made the credential for another message", sender->uid);
        return AUTH_MISMATCH;
    }
    return status;
}

enum auth_status auth_verify_signature(const struct auth_options *options,
                                       const struct signature *signature, enum auth_purpose purpose,
                                       struct auth_sender *signer, struct err *err)
{
    struct bytes value = signature->value;
    AUTO_FREE char *text = value.size > 0 ? xstrndup((const char *)value.data, value.size) : NULL;
    AUTO_BUF struct buf payload = { 0 };
    enum auth_status status = open_credential(options, text, purpose, signer, &payload, err);
    /* The fields were read out of the token itself, or else they came before the signature. */
    bool covers = options->cred_type == AUTH_TYPE_SLURM
                      ? signature->is_token
                      : holds(&payload, signature->covered.data, signature->covered.size);
    if (auth_is_genuine(status) && !covers) {
        err_fill(err, 0, "uid %u signed another credential than this", signer->uid);
        return AUTH_MISMATCH;
    }
    return status;
}

enum auth_status auth_verify_addresses(const struct auth_options *options, const char *credential,
                                       struct auth_sender *signer, struct strv *peers,
                                       struct err *err)
{
    AUTO_BUF struct buf payload = { 0 };
    enum auth_status status =
        open_credential(options, credential, PURPOSE_ADDRESSES, signer, &payload, err);
    if (!auth_is_genuine(status))
        return status;
    int result = options->cred_type == AUTH_TYPE_SLURM
                     ? peers_of_token(peers, credential, err)
                     : peers_of_payload(peers, buf_bytes(&payload), err);
    return result < 0 ? AUTH_MALFORMED : status;
}
