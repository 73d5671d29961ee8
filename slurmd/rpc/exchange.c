#include "slurmd/rpc/exchange.h"

#include "common/alloc.h"
#include "common/log.h"
#include "common/loop.h"
#include "proto/msg.h"

#include <string.h>
#include <systemd/sd-daemon.h>

static const double FIRST_PAUSE = 0.25, LONGEST_PAUSE = 10;

static int encode(const struct exchange *exchange, struct frame frame, struct buf *out,
                  struct err *err)
{
    AUTO_BUF struct buf body = { 0 };
    if (msg_encode(frame.type, frame.dialect, exchange->msg, &body, err) < 0)
        return -1;
    frame.body = buf_bytes(&body);
    AUTO_FREE char *credential = auth_sign(&exchange->auth, &frame, exchange->reader, err);
    frame.credential = credential;
    return credential ? frame_encode(&frame, out, err) : -1;
}

static int connect_to(const struct addrinfo *address, int seconds, struct err *err)
{
    struct timeval timeout = { seconds };
    AUTO_CLOSE int fd = socket(address->ai_addr->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0 ||
        connect(fd, address->ai_addr, address->ai_addrlen) < 0)
        return err_set(err, errno == EINPROGRESS ? ETIMEDOUT : errno, "connect");
    return take_fd(&fd);
}

static int receive(int fd, void *bytes, size_t size, int seconds, struct err *err)
{
    ssize_t got = recv(fd, bytes, size, MSG_WAITALL);
    if (got < 0 && errno == EAGAIN)
        return err_set(err, 0, "it takes connections, but gave no answer within %d s", seconds);
    return got == (ssize_t)size ? 0 : err_set(err, ENODATA, "read the answer");
}

static int read_reply(struct exchange *exchange, int fd, struct err *err)
{
    uint8_t prefix[FRAME_PREFIX_BYTES];
    if (receive(fd, prefix, sizeof prefix, exchange->seconds, err) < 0)
        return -1;
    ssize_t length = frame_length(prefix, err);
    if (length < 0)
        return -1;
    exchange->bytes = (struct buf){ xmalloc(length), length, length };
    if (receive(fd, exchange->bytes.data, length, exchange->seconds, err) < 0)
        return -1;
    exchange->reply = frame_decode(buf_bytes(&exchange->bytes), err);
    return exchange->reply ? 0 : -1;
}

int exchange_run(struct exchange *exchange, const struct addrinfo *addresses, enum dialect dialect,
                 enum msg_type type, struct err *err)
{
    AUTO_BUF struct buf request = { 0 };
    if (encode(exchange, (struct frame){ .dialect = dialect, .type = type }, &request, err) < 0)
        return -1;
    AUTO_CLOSE int fd = -1;
    for (; addresses && fd < 0; addresses = addresses->ai_next)
        fd = connect_to(addresses, exchange->seconds, err);
    if (fd < 0)
        return -1;
    if (send(fd, request.data, request.size, MSG_NOSIGNAL) < 0)
        return err_set(err, ENODATA, "send");
    return read_reply(exchange, fd, err);
}

int exchange_verify(const struct exchange *exchange, enum dialect asked, uid_t *sender,
                    struct err *err)
{
    const struct frame *reply = exchange->reply;
    struct auth_sender signer = { 0 };
    if (reply->dialect != asked)
        return err_set(err, EPROTONOSUPPORT, "it runs Slurm %s", dialect_release(reply->dialect));
    if ((reply->credential || dialect_signs_replies(asked)) &&
        auth_verify(&exchange->auth, reply, &signer, err) != AUTH_OK)
        return -1;
    *sender = signer.uid;
    return 0;
}

void exchange_pause(const char *awaited, const struct err *why)
{
    static struct err said;
    static double pause;
    if (strcmp(said.text, why->text) != 0)
        log_warning("waiting for %s: %s", awaited, why->text);
    said = *why;
    pause = pause ? MIN(2 * pause, LONGEST_PAUSE) : FIRST_PAUSE;
    sd_notify(0, "EXTEND_TIMEOUT_USEC=300000000");
    ev_sleep(jittered(pause));
}

void exchange_clear(struct exchange *exchange)
{
    arena_free(TAKE(exchange->reply));
    buf_clear(&exchange->bytes);
}
