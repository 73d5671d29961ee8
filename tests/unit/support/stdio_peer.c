/* A strict srun. It reads the wire by hand, so that it also checks proto/stdio_frame.c. */
#include "tests/unit/support/stdio_peer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <netinet/in.h>

static const char key[] = "the step's signature";

static uint32_t number_at(const uint8_t *at, int size)
{
    uint32_t number = 0;
    while (size-- > 0)
        number = number << 8 | *at++;
    return number;
}

/* Each parser returns the bytes it used, or 0 until it has enough. */
static size_t parse_greeting(struct stdio_peer *peer, const uint8_t *at, size_t size)
{
    if (size < 22 + sizeof(key))
        return 0;
    assert_int_equal(number_at(at, 4), 18 + sizeof(key));
    assert_int_equal(number_at(at + 4, 2), PEER_DIALECT << 8);
    assert_int_equal(number_at(at + 6, 4), PEER_RANK);
    peer->streams[STDIO_STDOUT] = number_at(at + 10, 4);
    peer->streams[STDIO_STDERR] = number_at(at + 14, 4);
    assert_int_equal(number_at(at + 18, 4), sizeof(key));
    assert_memory_equal(at + 22, key, sizeof(key));
    peer->greeted = true;
    return 22 + sizeof(key);
}

static size_t parse_frame(struct stdio_peer *peer, const uint8_t *at, size_t size)
{
    if (size < 10)
        return 0;
    uint32_t kind = number_at(at, 2), task = number_at(at + 2, 2), length = number_at(at + 6, 4);
    assert_in_range(length, 0, 1024);
    if (size < 10 + length)
        return 0;
    if (kind == STDIO_CONNECTION_TEST) {
        assert_int_equal(length, 0);
        peer->test_replies++;
        return 10;
    }
    assert_in_range(kind, STDIO_STDOUT, STDIO_STDERR);
    assert_in_range(task, 0, PEER_MAX_TASKS - 1);
    assert_true(peer->streams[kind] > 0);
    assert_false(peer->ended[task][kind]);
    queue_add(&peer->text[task][kind], at + 10, length);
    peer->ended[task][kind] = length == 0;
    peer->streams[kind] -= length == 0;
    peer->frames_cutting_a_line += length > 0 && at[10 + length - 1] != '\n';
    return 10 + length;
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct stdio_peer *peer = watcher->data;
    static uint8_t buffer[256 * KIB];
    ssize_t size = read(watcher->fd, buffer, MIN(sizeof(buffer), peer->read_most));
    if (size < 0 && errno == EAGAIN)
        return;
    assert_return_code(size, errno);
    queue_add(&peer->unparsed, buffer, size);

    size_t used = 0;
    for (size_t more = 1; more > 0 && used < peer->unparsed.size; used += more)
        more = (peer->greeted ? parse_frame : parse_greeting)(peer, peer->unparsed.data + used,
                                                              peer->unparsed.size - used);
    queue_drop_front(&peer->unparsed, used);

    bool over = peer->greeted && peer->streams[STDIO_STDOUT] + peer->streams[STDIO_STDERR] == 0;
    peer->got_eof = size == 0;
    if (peer->got_eof || (over && !peer->stays)) {
        assert_int_equal(peer->unparsed.size, 0);
        stdio_peer_hang_up(peer);
    }
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct stdio_peer *peer = watcher->data;
    assert_return_code(outlet_flush(loop, &peer->outlet), errno);
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct stdio_peer *peer = watcher->data;
    assert_false(peer->greeted);
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    assert_return_code(fd, errno);
    ev_io_init(&peer->readable, on_readable, fd, EV_READ);
    ev_io_init(&peer->outlet.writable, on_writable, fd, EV_WRITE);
    peer->readable.data = peer->outlet.writable.data = peer;
    ev_io_start(loop, &peer->readable);
}

int listen_on_loopback(struct sockaddr_storage *address)
{
    struct sockaddr_in any_port = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(*address);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(bind(fd, (struct sockaddr *)&any_port, sizeof(any_port)), errno);
    assert_return_code(listen(fd, 1), errno);
    assert_return_code(getsockname(fd, (struct sockaddr *)address, &size), errno);
    return fd;
}

void stdio_peer_listen(struct stdio_peer *peer, struct ev_loop *loop)
{
    *peer = (struct stdio_peer){
        .loop = loop,
        .contact = { .dialect = PEER_DIALECT, PEER_RANK, key, sizeof(key) },
        .readable.fd = -1,
        .read_most = SIZE_MAX,
    };
    int fd = listen_on_loopback(&peer->contact.address);
    ev_io_init(&peer->listener, on_connection, fd, EV_READ);
    peer->listener.data = peer;
    ev_io_start(loop, &peer->listener);
}

void stdio_peer_send(struct stdio_peer *peer, enum stdio_kind kind, uint16_t task, const void *data,
                     size_t size)
{
    const uint8_t header[10] = { 0, kind, task >> 8, task, 0xff, 0xff, 0, 0, size >> 8, size };
    queue_add(&peer->outlet.queue, header, sizeof(header));
    queue_add(&peer->outlet.queue, data, size);
    ev_io_start(peer->loop, &peer->outlet.writable);
}

void stdio_peer_hang_up(struct stdio_peer *peer)
{
    ev_io_stop(peer->loop, &peer->readable);
    outlet_clear(peer->loop, &peer->outlet);
    close_fd(&peer->readable.fd);
    peer->hung_up = true;
}

void stdio_peer_free(struct stdio_peer *peer)
{
    stdio_peer_hang_up(peer);
    ev_io_stop(peer->loop, &peer->listener);
    close_fd(&peer->listener.fd);
    queue_clear(&peer->unparsed);
    for (int task = 0; task < PEER_MAX_TASKS; task++)
        for (int kind = STDIO_STDOUT; kind <= STDIO_STDERR; kind++)
            queue_clear(&peer->text[task][kind]);
}
