#include "stepd/hooks/x11_client.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/unix_socket.h"
#include "stepd/shared/x11_link.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    PATIENCE_SECONDS = 60, /* for a daemon that is away */
    BUFFER_BYTES = 65536
};

static ssize_t get_request(char *request)
{
    for (int waited = 0; waited < 10 * PATIENCE_SECONDS; waited++, usleep(100000)) {
        AUTO_CLOSE int daemon = unix_connect(X11_SIGNER, SOCK_SEQPACKET, &(struct err){ 0 });
        ssize_t size =
            daemon < 0 || fcntl(daemon, F_SETFL, 0) < 0 ? -1 : read(daemon, request, BUFFER_BYTES);
        if (size > 0)
            return size;
    }
    return -1;
}

static int connect_to(const char *host, uint32_t port)
{
    struct addrinfo *found;
    AUTO_FREE char *service = xasprintf("%u", port);
    if (getaddrinfo(host, service, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0)
        return -1;
    int fd = -1;
    for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next) {
        fd = socket(each->ai_family, SOCK_STREAM, 0);
        if (connect(fd, each->ai_addr, each->ai_addrlen) < 0)
            close_fd(&fd);
    }
    freeaddrinfo(found);
    return fd;
}

/* In every dialect, the reply has its length first and its return code last. */
static bool is_accepted(int desk, char *reply)
{
    uint32_t size;
    if (recv(desk, &size, sizeof size, MSG_WAITALL) != sizeof size)
        return false;
    size = ntohl(size);
    return size >= sizeof(uint32_t) && size <= BUFFER_BYTES &&
           recv(desk, reply, size, MSG_WAITALL) == size &&
           memcmp(reply + size - sizeof(uint32_t), &(uint32_t){ 0 }, sizeof(uint32_t)) == 0;
}

struct direction {
    int from, to;
    char bytes[BUFFER_BYTES];
    size_t start, end;
};

/* Returns false once it has ended. */
static bool move(struct direction *way)
{
    bool is_empty = way->start == way->end;
    ssize_t size = is_empty ? recv(way->from, way->bytes, sizeof way->bytes, MSG_DONTWAIT)
                            : send(way->to, way->bytes + way->start, way->end - way->start,
                                   MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    way->start = is_empty ? 0 : way->start + size;
    way->end = is_empty ? (size_t)size : way->end;
    return true;
}

static void copy_both_ways(struct direction ways[2])
{
    for (bool goes_on = true; goes_on;) {
        struct pollfd waits[2];
        for (size_t i = 0; i < COUNT_OF(waits); i++)
            waits[i] = ways[i].start == ways[i].end ? (struct pollfd){ ways[i].from, POLLIN }
                                                    : (struct pollfd){ ways[i].to, POLLOUT };
        poll(waits, COUNT_OF(waits), -1);
        for (size_t i = 0; i < COUNT_OF(waits); i++)
            goes_on &= !waits[i].revents || move(&ways[i]);
    }
}

void x11_carry_client(int client, const struct x11_spec *x11)
{
    AUTO_FREE struct direction *ways = xcalloc(2, sizeof *ways);
    ssize_t size = get_request(ways->bytes);
    AUTO_CLOSE int desk = size < 0 ? -1 : connect_to(x11->client, x11->client_port);
    if (desk < 0 || write_all(desk, ways->bytes, size) < 0 || !is_accepted(desk, ways->bytes))
        return;
    ways[0].from = ways[1].to = client;
    ways[1].from = ways[0].to = desk;
    for (size_t i = 0; i < 2; i++)
        setsockopt(ways[i].to, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    copy_both_ways(ways);
}
