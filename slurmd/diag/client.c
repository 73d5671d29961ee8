#include "slurmd/diag/client.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/commands.h"

#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

/* Root and SlurmUser count apart from the rest, so no number of users can use up their share. */
static const size_t MAX_CLIENTS = 128;
static const size_t MAX_CLIENTS_PER_USER = 16;
static const size_t MAX_UNREAD_BYTES = 4 * MIB;
static const size_t SMALL_REPLY_BYTES = 32 * KIB;
static const double TIMEOUT_SECONDS = 5;
static const unsigned REQUESTS_AT_ONCE = 300, REQUESTS_PER_SECOND = 100;
static const double USERS_SHARE_OF_LOOP = 0.1;

static struct client *clients;

static void watch(struct client *client, int events)
{
    ev_io_stop(main_loop(), &client->io);
    ev_io_modify(&client->io, events);
    if (events)
        ev_io_start(main_loop(), &client->io);
}

static void drop(struct client *client)
{
    ev_io_stop(main_loop(), &client->io);
    ev_timer_stop(main_loop(), &client->deadline);
    close(client->io.fd);
    DL_DELETE(clients, client);
    free(client->stream);
    free(client->output);
    free(client);
}

static char *refusal_line(const char *code, const char *text)
{
    json_auto_t *refusal = refusal_of(code, "%s", text);
    return to_json_line(refusal);
}

/* A last word, for which nobody waits. */
static void blurt(int fd, const char *code, const char *text)
{
    AUTO_FREE char *line = refusal_line(code, text);
    send(fd, line, strlen(line), MSG_NOSIGNAL);
}

static void queue(struct client *client, const char *line)
{
    size_t length = strlen(line);
    client->output = xreallocarray(client->output, client->output_size + length, 1);
    memcpy(client->output + client->output_size, line, length);
    client->output_size += length;
    watch(client, EV_WRITE);
    if (!client->refill) /* a stream holds little, so its reader may take its time */
        timer_set(&client->deadline, TIMEOUT_SECONDS);
}

static size_t unread_by_users(void)
{
    size_t bytes = 0;
    for (const struct client *client = clients; client; client = client->next)
        bytes += client->privileged ? 0 : client->output_size;
    return bytes;
}

void client_reply(struct client *client, const json_t *reply)
{
    AUTO_FREE char *line = to_json_line(reply);
    if (!client->privileged && strlen(line) > SMALL_REPLY_BYTES &&
        unread_by_users() > MAX_UNREAD_BYTES)
        client_refuse(client, "busy", "too many long answers wait to be read; try again shortly");
    else
        queue(client, line);
}

void client_refuse(struct client *client, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *line = refusal_line(code, text);
    queue(client, line);
}

void client_begin_stream(struct client *client, void (*refill)(struct client *), void *stream)
{
    client->refill = refill;
    client->stream = stream;
    watch(client, EV_WRITE);
}

void client_end_stream(struct client *client)
{
    client->refill = NULL;
    free(TAKE(client->stream));
}

void client_wake_streams(void)
{
    for (struct client *client = clients; client; client = client->next)
        if (client->refill && !client->output)
            watch(client, EV_WRITE);
}

static struct quota *quota_of(uid_t uid)
{
    static struct quota quotas[61]; /* some users share one, which keeps the table small */
    return &quotas[uid % COUNT_OF(quotas)];
}

bool client_asks_too_often(uid_t uid)
{
    return !is_privileged(uid) &&
           !quota_take(quota_of(uid), REQUESTS_AT_ONCE, 1.0 / REQUESTS_PER_SECOND);
}

/* A request that keeps the loop busy counts as several, so that launches get their turn. */
static void charge(uid_t uid, double cpu_seconds_before)
{
    double cost = (thread_cpu_seconds() - cpu_seconds_before) / USERS_SHARE_OF_LOOP;
    if (!is_privileged(uid))
        quota_of(uid)->restored_at += MAX(0, cost - 1.0 / REQUESTS_PER_SECOND);
}

/* Returns whether there was a whole line. */
static bool take_request(struct client *client)
{
    const char *end = memchr(client->input, '\n', client->input_size);
    if (!end)
        return false;
    size_t length = end + 1 - client->input;
    json_error_t error;
    json_auto_t *request = json_loadb(client->input, length, JSON_REJECT_DUPLICATES, &error);
    client->input_size -= length;
    memmove(client->input, client->input + length, client->input_size);
    watch(client, 0);
    ev_timer_stop(main_loop(), &client->deadline);

    client->closing = client_asks_too_often(client->uid);
    if (client->closing)
        client_refuse(client, "busy", "too many requests; the limit is %u a second",
                      REQUESTS_PER_SECOND);
    else if (!request)
        client_refuse(client, "bad_request", "the request is not JSON: %s", error.text);
    else
        command_run(client, request);
    return true;
}

static void read_more(struct client *client)
{
    ssize_t got = read(client->io.fd, client->input + client->input_size,
                       sizeof client->input - client->input_size);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got < 0 || client->refill || (got == 0 && !client->input_size)) {
        drop(client);
        return;
    }
    client->input_size += got;
    if (got == 0) /* the last line lacks its newline */
        client->input[client->input_size++] = '\n';
    if (take_request(client) || client->input_size < sizeof client->input)
        return;
    client->closing = true;
    client_refuse(client, "bad_request", "the request is longer than the limit of %d bytes",
                  MAX_REQUEST_BYTES);
}

static void on_output_gone(struct client *client)
{
    free(TAKE(client->output));
    client->output_size = client->output_sent = 0;
    if (client->closing) {
        drop(client);
    } else if (client->refill) {
        watch(client, EV_READ); /* to notice a hang-up */
        client->refill(client);
    } else if (!take_request(client)) {
        watch(client, EV_READ);
        timer_set(&client->deadline, TIMEOUT_SECONDS);
    }
}

static void write_more(struct client *client)
{
    size_t left = client->output_size - client->output_sent;
    ssize_t sent =
        left ? send(client->io.fd, client->output + client->output_sent, left, MSG_NOSIGNAL) : 0;
    if (sent < 0 && errno != EAGAIN)
        drop(client);
    else if (sent >= 0 && (client->output_sent += sent) == client->output_size)
        on_output_gone(client);
}

static void on_ready(UNUSED struct ev_loop *loop, ev_io *io, int events)
{
    struct client *client = CONTAINER_OF(io, struct client, io);
    uid_t uid = client->uid; /* the client may be dropped */
    double before = thread_cpu_seconds();
    if (events & EV_WRITE)
        write_more(client);
    else
        read_more(client);
    charge(uid, before);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    struct client *client = CONTAINER_OF(deadline, struct client, deadline);
    if (!client->output)
        blurt(client->io.fd, "bad_request", "no whole request came in time");
    drop(client);
}

static bool has_room_for(uid_t uid)
{
    size_t alike = 0, own = 0;
    for (const struct client *client = clients; client; client = client->next) {
        alike += client->privileged == is_privileged(uid);
        own += client->uid == uid;
    }
    return alike < MIN(MAX_CLIENTS, node.open_files / 16) &&
           (is_privileged(uid) || own < MAX_CLIENTS_PER_USER);
}

void client_admit(int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0 ||
        !has_room_for(peer.uid)) {
        blurt(fd, "busy", "too many connections are open; try again shortly");
        close(fd);
        return;
    }
    struct client *client = NEW(struct client);
    client->uid = peer.uid;
    client->privileged = is_privileged(peer.uid);
    DL_APPEND(clients, client);
    ev_io_init(&client->io, on_ready, fd, EV_READ);
    ev_io_start(main_loop(), &client->io);
    ev_init(&client->deadline, on_deadline);
    timer_set(&client->deadline, TIMEOUT_SECONDS);
}
