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
/*
 * Past either limit the oldest caller is dropped. An honest request is over in a moment, so a flood
 * of idle connections keeps nobody out.
 */
static const size_t MAX_CLIENTS = 4096, MAX_BYTES = 64 * MIB;

/* One at a time for each user, so that none can hold up the others'. */
struct lookup {
    struct work_item item;
    uid_t uid;
    json_t *identity;
    int status;
    struct err err;
    struct lookup *prev, *next;
};

static struct client {
    struct stream stream;
    const struct sack_settings *settings;
    struct ucred caller;
    struct sack_request request;
    size_t counted_bytes;
    bool awaits_identity;
    struct client *prev, *next;
} * clients;

static size_t client_count, client_bytes;
static struct lookup *lookups;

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
    client_count--;
    client_bytes -= client->counted_bytes;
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

static void sign(struct client *client, json_t *identity)
{
    AUTO_FREE char *token = token_sign(
        &client->settings->auth,
        &(struct token_request){ "sack", client->caller.uid, client->request.reader,
                                 client->caller.gid, client->request.payload, identity });
    if (token)
        answer(client, token);
    else
        drop(client, "OpenSSL does not compute HMAC-SHA256");
}

static void verify(struct client *client)
{
    struct auth_sender sender;
    struct err err;
    json_auto_t *claims = NULL;
    if (token_verify(client->settings->auth.keys, client->request.token, PURPOSE_MESSAGE,
                     client->caller.uid, &sender, &claims, &err) == AUTH_OK)
        answer(client, NULL);
    else
        drop(client, err.text);
}

static void look_up(struct work_item *item)
{
    struct lookup *lookup = CONTAINER_OF(item, struct lookup, item);
    lookup->status = identity_of(lookup->uid, &lookup->identity, &lookup->err);
}

static void on_looked_up(struct work_item *item)
{
    AUTO_FREE struct lookup *lookup = CONTAINER_OF(item, struct lookup, item);
    struct client *client, *next;
    DL_DELETE(lookups, lookup);
    DL_FOREACH_SAFE(clients, client, next) {
        if (!client->awaits_identity || client->caller.uid != lookup->uid)
            continue;
        client->awaits_identity = false;
        if (lookup->status < 0)
            drop(client, lookup->err.text);
        else
            sign(client, lookup->identity);
    }
    json_decref(lookup->identity);
}

static void sign_with_identity(struct client *client)
{
    struct lookup *lookup;
    client->awaits_identity = true;
    DL_SEARCH_SCALAR(lookups, lookup, uid, client->caller.uid);
    if (lookup)
        return;
    lookup = NEW(struct lookup);
    lookup->uid = client->caller.uid;
    DL_APPEND(lookups, lookup);
    worker_run(WORKER_NAMES, &lookup->item, look_up, on_looked_up);
}

static void count_bytes(struct client *client)
{
    client_bytes += client->stream.buffer.size - client->counted_bytes;
    client->counted_bytes = client->stream.buffer.size;
}

static void make_room(void)
{
    struct rlimit files = { RLIM_INFINITY };
    getrlimit(RLIMIT_NOFILE, &files);
    while (clients &&
           (client_count >= MIN(MAX_CLIENTS, files.rlim_cur / 2) || client_bytes > MAX_BYTES))
        drop(clients, "too many callers wait, and it is the oldest");
}

static void on_grown(struct stream *stream)
{
    count_bytes(CONTAINER_OF(stream, struct client, stream));
    make_room();
}

static void on_request(struct stream *stream, const struct err *failure)
{
    struct client *client = CONTAINER_OF(stream, struct client, stream);
    struct err err;
    count_bytes(client);
    if (failure)
        drop(client, failure->code == ENODATA ? NULL : failure->text);
    else if (sack_decode(buf_bytes(&stream->buffer), &client->request, &err) < 0)
        drop(client, err.text);
    else if (client->request.kind == SACK_VERIFY)
        verify(client);
    else if (client->settings->sends_identities)
        sign_with_identity(client);
    else
        sign(client, NULL);
}

void clients_admit(int fd, const struct sack_settings *settings)
{
    make_room();
    struct client *client = NEW(struct client);
    *client = (struct client){ { on_request, on_grown, sack_missing, fd }, settings };
    DL_APPEND(clients, client);
    client_count++;
    socklen_t size = sizeof client->caller;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->caller, &size) < 0)
        drop(client, NULL);
    else
        stream_read(&client->stream, TIMEOUT);
}
