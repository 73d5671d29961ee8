#include "proto/sack.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"
#include "common/unix_socket.h"
#include "proto/wire.h"

#include <string.h>
#include <sys/socket.h>

enum {
    VERSION_BYTES = 2, /* which the length after it leaves out */
    LENGTH_BYTES = 4,
    TIMEOUT_SECONDS = 10,
};

static bool signs(const void *request)
{
    return ((const struct sack_request *)request)->kind == SACK_SIGN;
}

static bool verifies(const void *request)
{
    return ((const struct sack_request *)request)->kind == SACK_VERIFY;
}

#define OWNER struct sack_request
static const struct field request_fields[] = {
    { SKIP(u16, "version"), .constant = DIALECT_NEWEST << 8 },
    { SKIP(u32, "length") },
    { FIELD(kind) },
    { FIELD(reader), .when = signs },
    { FIELD(payload), .when = signs },
    { FIELD(token), .when = verifies },
    { END_OF_TABLE },
};
#undef OWNER

ssize_t sack_missing(struct bytes got, struct err *err)
{
    uint32_t length;
    if (got.size < VERSION_BYTES + LENGTH_BYTES)
        return (ssize_t)(VERSION_BYTES + LENGTH_BYTES - got.size);
    memcpy(&length, got.data + VERSION_BYTES, sizeof length);
    size_t whole = VERSION_BYTES + (size_t)ntohl(length);
    if (whole > SACK_MAX_BYTES)
        return err_set(err, 0, "a request of %zu bytes is past the limit of %s", whole,
                       text_size(SACK_MAX_BYTES).text);
    return whole > got.size ? (ssize_t)(whole - got.size) : 0;
}

int sack_decode(struct bytes bytes, struct sack_request *request, struct err *err)
{
    struct wire wire = { .left = bytes, .err = err };
    *request = (struct sack_request){ 0 };
    if (wire_walk_fields(&wire, request_fields, request) < 0)
        return -1;
    if (!signs(request) && !request->token)
        return err_set(err, 0, "request %u is unknown, or has no token", request->kind);
    return 0;
}

void sack_answer_with_token(const char *token, struct buf *out)
{
    struct err never;
    wire_walk(&(struct wire){ .out = out, .err = &never }, &wire_string, &token);
}

void sack_answer_yes(struct buf *out)
{
    buf_append(out, &(uint32_t){ 0 }, sizeof(uint32_t));
}

static int connect_to_any(const char *cluster, struct err *err)
{
    const char *chosen = getenv("SLURM_SACK_SOCKET");
    if (chosen)
        return unix_connect(chosen, SOCK_STREAM, err);
    AUTO_FREE char *own = xasprintf("/run/slurm-%s/sack.socket", cluster ?: "");
    const char *const paths[] = { own, SACK_PATH, "/run/slurmctld/sack.socket",
                                  "/run/slurmdbd/sack.socket" };
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < COUNT_OF(paths); i++)
        fd = unix_connect(paths[i], SOCK_STREAM, err);
    return fd < 0 ? err_set(err, 0, "nothing listens at " SACK_PATH " or its like") : fd;
}

static int exchange(int fd, const struct buf *request, struct buf *answer, struct err *err)
{
    struct timeval timeout = { TIMEOUT_SECONDS };
    *answer = (struct buf){ xmalloc(SACK_MAX_BYTES), 0, SACK_MAX_BYTES };
    ssize_t size = -1;
    if (fcntl(fd, F_SETFL, 0) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        send(fd, request->data, request->size, MSG_NOSIGNAL) >= 0)
        size = recv(fd, answer->data, answer->room, MSG_WAITALL);
    if (size < 0)
        return err_set(err, errno, "ask the sack socket");
    answer->size = size;
    return 0;
}

char *sack_ask_to_sign(const char *cluster, uid_t reader, struct bytes payload, struct err *err)
{
    AUTO_BUF struct buf request = { 0 }, answer = { 0 };
    if (wire_walk_fields(&(struct wire){ .out = &request, .err = err }, request_fields,
                         &(struct sack_request){ SACK_SIGN, reader, payload }) < 0)
        return NULL;
    uint32_t length = htonl(request.size - VERSION_BYTES);
    memcpy(request.data + VERSION_BYTES, &length, sizeof length);
    AUTO_CLOSE int fd = connect_to_any(cluster, err);
    if (fd < 0 || exchange(fd, &request, &answer, err) < 0)
        return NULL;
    const char *token = NULL;
    wire_walk(&(struct wire){ .left = buf_bytes(&answer), .err = err }, &wire_string, &token);
    if (!token)
        err_fill(err, 0, "the sack socket gave no token");
    return xstrdup_if(token);
}
