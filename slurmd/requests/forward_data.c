/* Data for a local socket, as srun and other nodes send it to a step's MPI server. */
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/conf/reader.h"
#include "slurmd/mpi/mpi.h"
#include "slurmd/requests/handlers.h"
#include "slurmd/scripts/spawn.h"
#include "stepd/shared/hook_link.h"

#include <arpa/inet.h>
#include <string.h>
#include <utlist.h>

/* Under way at once, for each user. */
static const size_t MAX_TRANSFERS = 128, MAX_BYTES = 256 * MIB;

/* What goes in front of the data, in network order. */
struct envelope {
    uint32_t sender, size;
};

static struct transfer {
    struct request *request;
    uid_t user; /* who could hold it up */
    ev_io hook;
    struct frame_io io;
    struct transfer *prev, *next;
} * transfers;

static void finish(struct transfer *transfer, int rc)
{
    request_reply_rc(transfer->request, rc);
    frame_io_close(&transfer->io);
    DL_DELETE(transfers, transfer);
    free(transfer);
}

static void on_written(struct frame_io *io, const struct err *failure)
{
    finish(CONTAINER_OF(io, struct transfer, io), failure ? failure->code : RC_OK);
}

static struct bytes data_of(const struct request *request)
{
    return ((const struct msg_forward_data *)request->body)->data;
}

static struct envelope envelope_of(const struct request *request)
{
    return (struct envelope){ htonl(request->uid), htonl(data_of(request).size) };
}

static void write_to(struct transfer *transfer, int fd)
{
    struct envelope envelope = envelope_of(transfer->request);
    transfer->io = (struct frame_io){ on_written, .fd = fd, .tail = data_of(transfer->request) };
    buf_append(&transfer->io.buffer, &envelope, sizeof envelope);
    frame_io_write(&transfer->io, node.conf->message_timeout);
}

/* The hook has a time limit of its own. */
static void on_hook_done(UNUSED struct ev_loop *loop, ev_io *hook, UNUSED int events)
{
    struct err err;
    int rc = hook_read_answer(hook->fd, ETIMEDOUT, &err) < 0 ? err.code : RC_OK;
    io_close(hook);
    finish(CONTAINER_OF(hook, struct transfer, hook), rc);
}

static int start_hook(const struct request *request, const char *pattern, struct err *err)
{
    if (*pattern != '/' || strlen(pattern) >= PATH_MAX)
        return err_set(err, EINVAL, "the socket's path");
    AUTO_FREE char *with_host = replace_first(pattern, "%h", node.name); /* as stock does */
    AUTO_FREE char *path = replace_first(with_host, "%n", node.name);
    AUTO_FREE char *user = hook_identity(request->uid, request->auth.sender.gid, NULL, 0, NULL);
    AUTO_CLOSE int hook =
        spawn_stepd((const char *[]){ "--hook", "forward", user, path, NULL }, err);
    struct envelope envelope = envelope_of(request);
    if (hook < 0 || hook_pass(hook, &envelope, sizeof envelope, data_of(request), err) < 0)
        return -1;
    return take_fd(&hook);
}

static int check_room(const struct request *request, uid_t user, struct err *err)
{
    size_t count = 1, bytes = request->received.size;
    for (const struct transfer *each = transfers; each; each = each->next) {
        count += each->user == user;
        bytes += each->user == user ? each->request->received.size : 0;
    }
    if (count > MAX_TRANSFERS || bytes > MAX_BYTES)
        return err_set(err, EAGAIN, "too much is under way for user %u", user);
    return 0;
}

static struct transfer *new_transfer(struct request *request, uid_t user)
{
    struct transfer *transfer = NEW(struct transfer);
    *transfer = (struct transfer){ request, user, .io.fd = -1 };
    DL_APPEND(transfers, transfer);
    return transfer;
}

static int deliver_to_server(struct request *request, const char *path, struct err *err)
{
    uid_t owner;
    AUTO_CLOSE int fd = mpi_open_mailbox(path, request->uid, &owner, err);
    if (fd < 0 || check_room(request, owner, err) < 0)
        return -1;
    write_to(new_transfer(request, owner), take_fd(&fd));
    return 0;
}

static int deliver_as_sender(struct request *request, const char *path, struct err *err)
{
    int fd = check_room(request, request->uid, err) < 0 ? -1 : start_hook(request, path, err);
    if (fd < 0)
        return -1;
    struct transfer *transfer = new_transfer(request, request->uid);
    ev_io_init(&transfer->hook, on_hook_done, fd, EV_READ);
    ev_io_start(main_loop(), &transfer->hook);
    return 0;
}

void handle_forward_data(struct request *request)
{
    const char *path = ((const struct msg_forward_data *)request->body)->socket_path ?: "";
    struct err err;
    if ((mpi_is_mailbox(path) ? deliver_to_server : deliver_as_sender)(request, path, &err) == 0)
        return;
    if (err.code == EAGAIN) { /* usual while a step starts, and the sender tries again */
        log_debug("forwarded data: %s", err.text);
        request_reply_rc(request, EAGAIN);
    } else {
        request_refuse(request, err.code, "user %u: %s", request->uid, err.text);
    }
}
