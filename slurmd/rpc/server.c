#include "slurmd/rpc/server.h"

#include "common/acceptor.h"
#include "proto/http.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/address.h"
#include "slurmd/rpc/request.h"

#include <linux/filter.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <utlist.h>

static const size_t MAX_CONNECTIONS = 4096;
static const size_t MAX_PENDING_BYTES = 4 * FRAME_MAX_BYTES;
static const size_t SMALL_MESSAGE_BYTES = 64 * KIB;

/* Anybody can open one. Past a limit the oldest goes, so that a flood cannot keep others out. */
struct connection {
    struct frame_io io;
    union address peer;
    size_t counted_bytes;
    struct connection *prev, *next;
};

static struct connection *connections;
static size_t connection_count, pending_bytes;

size_t server_connection_limit(void)
{
    return MIN(MAX_CONNECTIONS, node.open_files / 4);
}

static void drop(struct connection *connection, const char *reason)
{
    if (reason)
        log_refusal(&connection->peer, "a connection", reason);
    DL_DELETE(connections, connection);
    connection_count--;
    pending_bytes -= connection->counted_bytes;
    frame_io_close(&connection->io);
    free(connection);
}

static void on_grown(struct frame_io *io)
{
    struct connection *next, *connection = CONTAINER_OF(io, struct connection, io);
    pending_bytes += io->buffer.size - connection->counted_bytes;
    connection->counted_bytes = io->buffer.size;
    DL_FOREACH_SAFE(connections, connection, next) {
        if (pending_bytes <= MAX_PENDING_BYTES)
            return;
        if (connection->counted_bytes > SMALL_MESSAGE_BYTES)
            drop(connection, "too many bytes wait in unfinished messages");
    }
}

static void on_http_answered(struct frame_io *io, UNUSED const struct err *failure)
{
    drop(CONTAINER_OF(io, struct connection, io), NULL);
}

static void on_http_request(struct frame_io *io, const struct err *failure)
{
    if (failure) {
        drop(CONTAINER_OF(io, struct connection, io), failure->text);
        return;
    }
    struct http_request request = http_decode(buf_bytes(&io->buffer));
    buf_clear(&io->buffer);
    rpc_owner.answer_http(&request, &io->buffer);
    io->done = on_http_answered;
    frame_io_write(io, node.conf->message_timeout);
}

static void on_frame(struct frame_io *io, const struct err *failure)
{
    struct connection *connection = CONTAINER_OF(io, struct connection, io);
    if (failure && !node.conf->no_http && http_begins(io->prefix)) {
        io->missing = http_missing;
        io->done = on_http_request;
        frame_io_read(io, node.conf->message_timeout);
        buf_append(&io->buffer, io->prefix, sizeof io->prefix);
        return;
    }
    if (!failure) {
        request_admit(take_fd(&io->fd), connection->peer, io->buffer);
        io->buffer = (struct buf){ 0 };
    }
    drop(connection, failure && failure->code != ENODATA ? failure->text : NULL);
}

static void take_connection(struct acceptor *acceptor);
static struct acceptor listener = { take_connection };

static void take_connection(struct acceptor *acceptor)
{
    if (request_backlog_is_full()) {
        acceptor_pause(acceptor);
        return;
    }
    union address peer = { 0 };
    int fd = acceptor_take(acceptor, &peer);
    if (fd < 0)
        return;
    if (connection_count >= server_connection_limit())
        drop(connections, "too many connections are idle, and it is the oldest");
    struct connection *connection = NEW(struct connection);
    connection->io = (struct frame_io){ on_frame, on_grown, .fd = fd };
    connection->peer = address_unmapped(peer);
    DL_APPEND(connections, connection);
    connection_count++;
    frame_io_read(&connection->io, node.conf->message_timeout);
}

int server_bind(struct err *err)
{
    const struct conf *conf = node.conf;
    union address address = { .any.sa_family = conf->ipv6 ? AF_INET6 : AF_INET };
    address_set_port(&address, conf->node.port);
    if (conf->bind_node_address &&
        address_look_up_now(conf->node.address, conf->node.port, &address, err) < 0)
        return -1;
    AUTO_CLOSE int fd =
        socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, &address.any, address_size(&address)) < 0)
        return err_set(err, errno, "bind port %u%s", conf->node.port,
                       errno == EADDRINUSE ? " (is slurmd still running?)" : "");
    return take_fd(&fd);
}

int server_listen(struct err *err)
{
    AUTO_CLOSE int fd = server_bind(err);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return err_set(err, errno, "listen on port %u", node.conf->node.port);
    acceptor_start(&listener, take_fd(&fd));
    return 0;
}

void server_begin_closing(void)
{
    enum {
        TCP_FLAGS_AT = 13
    };
    struct sock_filter drop_syn[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_AT),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    struct sock_fprog filter = { COUNT_OF(drop_syn), drop_syn };
    setsockopt(listener.io.fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

bool server_is_idle(void)
{
    return !connections && !request_count() &&
           poll(&(struct pollfd){ listener.io.fd, POLLIN }, 1, 0) == 0;
}
