#include "slurmd/sack/clients.h"

#include "common/quota.h"
#include "common/worker.h"
#include "proto/sack.h"
#include "proto/token.h"
#include "slurmd/rpc/frame_io.h"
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
    struct frame_io io;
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
    frame_io_close(&client->io);
    client_count--;
    client_bytes -= client->counted_bytes;
    free(client);
}

static void on_answered(struct frame_io *io, UNUSED const struct err *failure)
{
    drop(CONTAINER_OF(io, struct client, io), NULL);
}

/* With the token, or with a yes if that is NULL. */
static void answer(struct client *client, const char *token)
{
    buf_clear(&client->io.buffer);
    if (token)
        sack_answer_with_token(token, &client->io.buffer);
    else
        sack_answer_yes(&client->io.buffer);
    client->io.done = on_answered;
    frame_io_write(&client->io, TIMEOUT);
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
    client_bytes += client->io.buffer.size - client->counted_bytes;
    client->counted_bytes = client->io.buffer.size;
}

static void make_room(void)
{
    struct rlimit files = { RLIM_INFINITY };
    getrlimit(RLIMIT_NOFILE, &files);
    while (clients &&
           (client_count >= MIN(MAX_CLIENTS, files.rlim_cur / 2) || client_bytes > MAX_BYTES))
        drop(clients, "too many callers wait, and it is the oldest");
}

static void on_grown(struct frame_io *io)
{
    count_bytes(CONTAINER_OF(io, struct client, io));
    make_room();
}

static void on_request(struct frame_io *io, const struct err *failure)
{
    struct client *client = CONTAINER_OF(io, struct client, io);
    struct err err;
    count_bytes(client);
    if (failure)
        drop(client, failure->code == ENODATA ? NULL : failure->text);
    else if (sack_decode(buf_bytes(&io->buffer), &client->request, &err) < 0)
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
        frame_io_read(&client->io, TIMEOUT);
}
