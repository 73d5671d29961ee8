/* Data for a local socket, as srun and other nodes send it to a step's MPI server. */
#include "common/loop.h"
#include "common/unix_socket.h"
#include "slurmd/jobs/spawn.h"
#include "slurmd/mpi/mpi.h"
#include "slurmd/node.h"
#include "slurmd/requests/handlers.h"
#include "stepd/hooks/hook.h"
#include "stepd/mpi/wire.h"

#include <string.h>
#include <utlist.h>

/* Under way at once, for each user. */
static const size_t MOST_TRANSFERS = 128, MOST_BYTES = 256 * MIB;

static struct transfer {
    struct request *request;
    uid_t user; /* who could hold it up */
    ev_io hook;
    struct stream stream;
    struct transfer *prev, *next;
} * transfers;

static void finish(struct transfer *transfer, int rc)
{
    request_reply_rc(transfer->request, rc);
    stream_close(&transfer->stream);
    DL_DELETE(transfers, transfer);
    free(transfer);
}

static void on_written(struct stream *stream, const struct err *failure)
{
    finish(CONTAINER_OF(stream, struct transfer, stream), failure ? failure->code : RC_OK);
}

static void write_to(struct transfer *transfer, int fd)
{
    const struct msg_forward_data *msg = transfer->request->body;
    struct stream *stream = &transfer->stream;
    *stream = (struct stream){ on_written, .fd = fd };
    put_u32(&stream->buffer, transfer->request->uid);
    put_u32(&stream->buffer, msg->data.size);
    buf_append(&stream->buffer, msg->data.data, msg->data.size); /* it came in a longer frame */
    stream_write(stream, node.conf->message_timeout);
}

/* The hook has a time limit of its own. */
static void on_connected(struct ev_loop *loop, ev_io *hook, UNUSED int events)
{
    struct transfer *transfer = CONTAINER_OF(hook, struct transfer, hook);
    int32_t error = ETIMEDOUT;
    int fd;
    unix_receive(hook->fd, &error, sizeof error, &fd);
    ev_io_stop(loop, hook);
    close(hook->fd);
    if (fd >= 0)
        write_to(transfer, fd);
    else
        finish(transfer, error ?: EMFILE);
}

/* Stock puts the node's name for %h too. */
static char *expand(const char *path)
{
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (; *path; path++) {
        if (text_starts_with(path, "%n") || text_starts_with(path, "%h")) {
            fputs(node.name, out);
            path++;
        } else {
            fputc(*path, out);
        }
    }
    fclose(out);
    return text;
}

static int start_hook(const struct request *request, const char *pattern, struct err *err)
{
    if (*pattern != '/' || strlen(pattern) >= PATH_MAX)
        return err_set(err, EINVAL, "the socket's path");
    AUTO_FREE char *path = expand(pattern);
    AUTO_FREE char *user = hook_identity(request->uid, request->munge.sender.gid, NULL, 0);
    return spawn_stepd((const char *[]){ "--hook", "connect", user, path, NULL }, err);
}

static int check_room(const struct request *request, uid_t user, struct err *err)
{
    size_t count = 1, bytes = request->received.size;
    for (const struct transfer *each = transfers; each; each = each->next) {
        count += each->user == user;
        bytes += each->user == user ? each->request->received.size : 0;
    }
    if (count > MOST_TRANSFERS || bytes > MOST_BYTES)
        return err_set(err, EAGAIN, "too much is under way for user %u", user);
    return 0;
}

static struct transfer *new_transfer(struct request *request, uid_t user)
{
    struct transfer *transfer = NEW(struct transfer);
    *transfer = (struct transfer){ request, user, .stream.fd = -1 };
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
    ev_io_init(&transfer->hook, on_connected, fd, EV_READ);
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
