#include "slurmd/sack/clients.h"

#include "common/quota.h"
#include "common/worker.h"
#include "proto/sack.h"
#include "proto/token.h"
#include "slurmd/rpc/stream.h"
#include "slurmd/sack/identity.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <utlist.h>

static const double TIMEOUT = 10;
/* For each user, so that none can keep the others out. */
static const size_t MAX_CLIENTS = 1024, SHARES_OF_DESCRIPTORS = 8, MAX_BYTES = 16 * MIB;

static struct client {
    struct stream stream;
    const struct sack_settings *settings;
    struct ucred caller;
    struct sack_request request;
    struct work_item item;
    json_t *identity;
    struct err err;
    int status;
    struct client *prev, *next;
} * clients;

bool clients_are_served(void)
{
    return clients;
}

static void drop(struct client *client, const char *reason)
{
    if (reason)
        log_sparingly(LEVEL_WARNING, "the sack socket refuses uid %u: %s", client->caller.uid,
                      reason);
    DL_DELETE(clients, client);
    stream_close(&client->stream);
    json_decref(client->identity);
    free(client);
}

static void on_answered(struct stream *stream, UNUSED const struct err *failure)
{
    drop(CONTAINER_OF(stream, struct client, stream), NULL);
}

/* With the token, or with a yes if that is NULL. */
static void answer(struct client *client, const char *token)
{
    buf_clear(&client->stream.buffer);
    if (token)
        sack_answer_with_token(token, &client->stream.buffer);
    else
        sack_answer_yes(&client->stream.buffer);
    client->stream.done = on_answered;
    stream_write(&client->stream, TIMEOUT);
}

static void sign(struct client *client)
{
    AUTO_FREE char *token = token_sign(
        &client->settings->auth,
        &(struct token_request){ "sack", client->caller.uid, client->request.reader,
                                 client->caller.gid, client->request.payload, client->identity });
    if (token)
        answer(client, token);
    else
        drop(client, "OpenSSL does not compute HMAC-SHA256");
}

static void verify(struct client *client)
{
    struct auth_sender sender;
    json_auto_t *claims = NULL;
    if (token_verify(client->settings->auth.keys, client->request.token, PURPOSE_MESSAGE,
                     client->caller.uid, &sender, &claims, &client->err) == AUTH_OK)
        answer(client, NULL);
    else
        drop(client, client->err.text);
}

static void look_up(struct work_item *item)
{
    struct client *client = CONTAINER_OF(item, struct client, item);
    client->status = identity_of(client->caller.uid, &client->identity, &client->err);
}

static void on_looked_up(struct work_item *item)
{
    struct client *client = CONTAINER_OF(item, struct client, item);
    if (client->status < 0)
        drop(client, client->err.text);
    else
        sign(client);
}

static bool exceeds_share(const struct client *client)
{
    size_t count = 0, bytes = 0;
    struct rlimit files = { RLIM_INFINITY };
    for (const struct client *each = clients; each; each = each->next)
        if (each->caller.uid == client->caller.uid) {
            count++;
            bytes += each->stream.buffer.size;
        }
    getrlimit(RLIMIT_NOFILE, &files);
    return count > MIN(MAX_CLIENTS, files.rlim_cur / SHARES_OF_DESCRIPTORS) || bytes > MAX_BYTES;
}

static void check_share(struct stream *stream)
{
    struct client *client = CONTAINER_OF(stream, struct client, stream);
    if (exceeds_share(client))
        drop(client, "it has too much under way");
}

static void on_request(struct stream *stream, const struct err *failure)
{
    struct client *client = CONTAINER_OF(stream, struct client, stream);
    if (failure)
        drop(client, failure->code == ENODATA ? NULL : failure->text);
    else if (exceeds_share(client))
        drop(client, "it has too much under way");
    else if (sack_decode(buf_bytes(&stream->buffer), &client->request, &client->err) < 0)
        drop(client, client->err.text);
    else if (client->request.kind == SACK_VERIFY)
        verify(client);
    else if (client->settings->sends_identities)
        worker_run(WORKER_NAMES, &client->item, look_up, on_looked_up);
    else
        sign(client);
}

void clients_admit(int fd, const struct sack_settings *settings)
{
    struct client *client = NEW(struct client);
    *client = (struct client){ { on_request, check_share, sack_missing, fd }, settings };
    DL_APPEND(clients, client);
    socklen_t size = sizeof client->caller;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->caller, &size) < 0)
        drop(client, NULL);
    else
        stream_read(&client->stream, TIMEOUT);
}
