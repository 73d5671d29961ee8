#include "slurmd/doctor/exchange.h"

#include "common/alloc.h"
#include "common/file.h"
#include "proto/auth.h"
#include "proto/msg.h"
#include "slurmd/doctor/check.h"
#include "slurmd/node.h"
#include "slurmd/rpc/address.h"

/* MUNGE's longest, which it also takes as the skew to allow: a wrong clock still gets an answer. */
#define LONGEST_TTL (-1)

static int encode(enum dialect dialect, enum msg_type type, struct buf *out, struct err *err)
{
    AUTO_BUF struct buf body = { 0 };
    if (msg_encode(type, dialect, NULL, &body, err) < 0)
        return -1;
    struct frame frame = { .dialect = dialect, .type = type, .body = buf_bytes(&body) };
    struct auth_options options = { node.conf->munge_socket, LONGEST_TTL };
    AUTO_FREE char *credential = auth_sign(&options, &frame, node.conf->slurm_uid, err);
    frame.credential = credential;
    return credential ? frame_encode(&frame, out, err) : -1;
}

static int open_connection(const union address *address, struct err *err)
{
    struct timeval patience = { answer_seconds };
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        connect(fd, &address->any, address_size(address)) < 0)
        return err_set(err, errno == EINPROGRESS ? ETIMEDOUT : errno, "connect");
    return take_fd(&fd);
}

static int receive(int fd, void *bytes, size_t size, struct err *err)
{
    ssize_t got = recv(fd, bytes, size, MSG_WAITALL);
    if (got < 0 && errno == EAGAIN)
        return err_set(err, 0, "it takes connections, but gave no answer within %d s",
                       answer_seconds);
    return got == (ssize_t)size ? 0 : err_set(err, ENODATA, "read the answer");
}

int exchange_run(struct exchange *exchange, const union address *address, enum dialect dialect,
                 enum msg_type type, struct err *err)
{
    AUTO_BUF struct buf request = { 0 };
    AUTO_CLOSE int fd = -1;
    if (encode(dialect, type, &request, err) < 0 || (fd = open_connection(address, err)) < 0)
        return -1;
    if (write_all(fd, request.data, request.size) < 0)
        return err_set(err, ENODATA, "send");

    uint8_t prefix[FRAME_PREFIX_BYTES];
    ssize_t length = receive(fd, prefix, sizeof prefix, err) < 0 ? -1 : frame_length(prefix, err);
    if (length < 0)
        return -1;
    exchange->bytes = (struct buf){ xmalloc(length), length, length };
    if (receive(fd, exchange->bytes.data, length, err) < 0 ||
        !(exchange->reply = frame_decode(buf_bytes(&exchange->bytes), err)))
        return -1;
    return 0;
}

void exchange_clear(struct exchange *exchange)
{
    arena_free(TAKE(exchange->reply));
    buf_clear(&exchange->bytes);
}
