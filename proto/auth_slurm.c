/* auth/slurm and cred/slurm: tokens, under a key that the cluster's daemons share. */
#include "proto/auth_ops.h"
#include "proto/sack.h"
#include "proto/token.h"

static char *seal(const struct auth_options *options, struct bytes payload, uid_t reader,
                  struct err *err)
{
    if (!options->keys)
        return sack_ask_to_sign(options->cluster, reader, payload, err);
    char *token = token_sign(
        options, &(struct token_request){ "auth", geteuid(), reader, getegid(), payload });
    if (!token)
        err_fill(err, 0, "OpenSSL does not compute HMAC-SHA256");
    return token;
}

static enum auth_status open_token(const struct auth_options *options, const char *token,
                                   enum auth_purpose purpose, struct auth_sender *sender,
                                   struct buf *payload, struct err *err)
{
    if (!options->keys) {
        err_fill(err, 0, "this process has no key");
        return AUTH_INVALID;
    }
    json_auto_t *claims = NULL;
    enum auth_status status =
        token_verify(options->keys, token, purpose, geteuid(), sender, &claims, err);
    if (status != AUTH_OK)
        return status;
    if (purpose != PURPOSE_MESSAGE) /* it names the job's user, but only a daemon can make it */
        sender->uid = sender->gid = 0;
    return token_payload(claims, payload, err) < 0 ? AUTH_MALFORMED : AUTH_OK;
}

const struct auth_ops auth_slurm = { "auth/slurm", seal, open_token };
