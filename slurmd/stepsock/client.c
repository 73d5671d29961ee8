/* Reads a client's requests and writes the answers, one at a time and without blocking. */
#include "slurmd/stepsock/client.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "slurmd/stepsock/answers.h"

#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

/*
 * Users get a quarter of the connections, so that pam_slurm_adopt, as root, always finds room. One
 * user gets only part of that quarter.
 */
enum {
    MAX_CLIENTS = 128,
    MAX_OF_ALL_USERS = MAX_CLIENTS / 4,
    MAX_OF_ONE_USER = 8,
    MORE_FOR_NSS = 1024, /* all of a step's tasks may look their user up at once */
    MAX_REQUESTS = 16,
};
static const double LIFETIME = 10;

static struct client {
    struct step_id step;
    struct asker asker;
    unsigned answered;
    uint8_t request[STEPSOCK_LONGEST_REQUEST];
    size_t received;
    struct stepsock_answer answer;
    size_t sent, passed;
    ev_io io;
    ev_timer deadline;
    struct client *prev, *next;
} * clients;

static void clear_answer(struct client *client)
{
    buf_clear(&client->answer.bytes);
    while (client->answer.passed_count)
        close(client->answer.passed[--client->answer.passed_count].fd);
    client->sent = client->passed = 0;
}

static void drop(struct client *client)
{
    DL_DELETE(clients, client);
    ev_io_stop(main_loop(), &client->io);
    ev_timer_stop(main_loop(), &client->deadline);
    close(client->io.fd);
    clear_answer(client);
    free(client);
}

static void wait_for(struct client *client, int event)
{
    ev_io_stop(main_loop(), &client->io);
    ev_io_set(&client->io, client->io.fd, event);
    ev_io_start(main_loop(), &client->io);
}

/* These three return whether the connection goes on. */
static bool write_answer(struct client *client)
{
    const struct buf *answer = &client->answer.bytes;
    struct passed_descriptor next = client->passed < client->answer.passed_count
                                        ? client->answer.passed[client->passed]
                                        : (struct passed_descriptor){ answer->size, -1 };
    bool passes = client->sent == next.offset;
    struct iovec part = { answer->data + client->sent, passes ? 1 : next.offset - client->sent };
    ssize_t sent = unix_send(client->io.fd, &part, 1, passes ? next.fd : -1);
    if (sent < 0)
        return errno == EAGAIN;
    client->passed += passes;
    if ((client->sent += sent) < answer->size)
        return true;
    clear_answer(client);
    client->received = 0;
    wait_for(client, EV_READ);
    return ++client->answered <= MAX_REQUESTS;
}

static bool answer(struct client *client)
{
    struct bytes request = { client->request, client->received };
    struct step *step = step_find(client->step);
    if (!step || step->facts.result_us)
        return false;
    if (client->answered)
        stepsock_answer(step, client->asker, request, &client->answer);
    else /* a client opens with its protocol version; echo it, since all get the same answers */
        buf_append(&client->answer.bytes, request.data, request.size);
    wait_for(client, EV_WRITE);
    return client->answer.bytes.size;
}

static size_t size_wanted(const struct client *client)
{
    return client->answered
               ? stepsock_request_size((struct bytes){ client->request, client->received })
               : sizeof(int32_t);
}

static bool read_request(struct client *client)
{
    ssize_t got = read(client->io.fd, client->request + client->received,
                       size_wanted(client) - client->received);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    client->received += got;
    size_t wanted = size_wanted(client);
    return wanted && (client->received < wanted || answer(client));
}

static void on_ready(UNUSED struct ev_loop *loop, ev_io *io, UNUSED int events)
{
    struct client *client = CONTAINER_OF(io, struct client, io);
    bool goes_on = client->answer.bytes.size ? write_answer(client) : read_request(client);
    if (!goes_on)
        drop(client);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    drop(CONTAINER_OF(deadline, struct client, deadline));
}

size_t stepsock_client_limit(void)
{
    return MAX_CLIENTS + (node.conf->serves_nss ? MORE_FOR_NSS : 0);
}

static bool has_room_for(uid_t uid)
{
    size_t all = 0, of_users = 0, own = 0;
    for (const struct client *client = clients; client; client = client->next) {
        all++;
        of_users += !is_privileged(client->asker.uid);
        own += client->asker.uid == uid;
    }
    size_t more = stepsock_client_limit() - MAX_CLIENTS;
    return all < stepsock_client_limit() &&
           (is_privileged(uid) ||
            (of_users < MAX_OF_ALL_USERS + more && own < MAX_OF_ONE_USER + more / 4));
}

void stepsock_admit(int fd, struct step_id step)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0 ||
        !has_room_for(peer.uid)) {
        close(fd);
        return;
    }
    struct client *client = NEW(struct client);
    client->step = step;
    client->asker = (struct asker){ peer.uid, peer.pid };
    DL_APPEND(clients, client);
    ev_io_init(&client->io, on_ready, fd, EV_READ);
    ev_io_start(main_loop(), &client->io);
    ev_init(&client->deadline, on_deadline);
    timer_set(&client->deadline, LIFETIME);
}
