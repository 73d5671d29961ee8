/* The connections to srun and to guests. Guests live in this process only. */
#include "stepd/stdio/parts.h"
#include "stepd/stdio/tcp.h"

#include "common/alloc.h"
#include "common/log.h"

#include <string.h>
#include <sys/mman.h>

enum {
    MAX_GUESTS = 16,
    RECENT_MOST = 16 * KIB,
};

static bool is_guest(const struct peer *peer)
{
    return peer != &peer->relay->srun;
}

void peer_lose(struct peer *peer, int code)
{
    struct relay *relay = peer->relay;
    if (peer->state == PEER_GONE)
        return;
    if (code == EPROTO)
        log_warning("%s sent a malformed stdio frame", is_guest(peer) ? "sattach" : "srun");
    ev_io_stop(relay->loop, &peer->readable);
    outlet_clear(relay->loop, &peer->outlet);
    LIST_REMOVE(peer, link);
    relay_wake(relay);

    if (is_guest(peer)) {
        close(peer->readable.fd);
        munmap(peer->ring, FEED_SIZE);
        free(peer->feed);
        free(peer);
        return;
    }
    /* The descriptor store has a copy of the socket, so closing it would not tell srun. */
    shutdown(peer->readable.fd, SHUT_WR);
    if (peer->state == PEER_CONNECTING)
        err_fill(&relay->connect_error, code, "connect to srun's stdio port");
    else
        relay->owes_vanished = !relay->ledger.head->ending;
    peer->state = PEER_GONE;
}

static void become_open(struct peer *peer)
{
    struct tcp_totals totals;
    if (!tcp_totals(peer->readable.fd, &totals)) {
        peer_lose(peer, ECONNRESET);
        return;
    }
    peer->outlet.written = totals.written;
    peer->feed->received = totals.read;
    peer->state = PEER_OPEN;
    ev_io_start(peer->relay->loop, &peer->readable);
    if (!is_guest(peer))
        COMMIT(peer->relay->ledger.head->connected, true);
}

void peer_flush(struct peer *peer)
{
    if (outlet_flush(peer->relay->loop, &peer->outlet) < 0)
        peer_lose(peer, errno);
    else if (peer->state == PEER_CONNECTING && peer->outlet.queue.size == 0)
        become_open(peer);
}

static void on_writable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct peer *peer = CONTAINER_OF(watcher, struct peer, outlet.writable);
    relay_wake(peer->relay);
    peer_flush(peer);
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    input_receive(CONTAINER_OF(watcher, struct peer, readable));
}

static void add_peer(struct peer *peer, int fd, enum peer_state state)
{
    peer->state = state;
    ev_io_init(&peer->readable, on_readable, fd, EV_READ);
    ev_io_init(&peer->outlet.writable, on_writable, fd, EV_WRITE);
    LIST_INSERT_HEAD(&peer->relay->peers, peer, link);
}

int peer_connect_srun(struct relay *relay, const struct relay_peer *srun, struct err *err)
{
    if (!tcp_has_port(&srun->address)) {
        COMMIT(relay->ledger.head->connected, true);
        return 0;
    }
    int fd = tcp_connect(&srun->address, err);
    if (fd < 0)
        return err_wrap(err, "srun's stdio port");
    slots_keep(relay, SLOT_SRUN, fd);
    add_peer(&relay->srun, fd, PEER_CONNECTING);
    render_greeting(&relay->srun.outlet.queue, relay, srun, false);
    peer_flush(&relay->srun);
    return 0;
}

void peer_adopt_srun(struct relay *relay)
{
    if (relay->slots[SLOT_SRUN] < 0)
        return;
    add_peer(&relay->srun, relay->slots[SLOT_SRUN], PEER_OPEN);
    become_open(&relay->srun);
}

int relay_attach(struct relay *relay, const struct relay_peer *peer, struct err *err)
{
    int count = 0;
    struct peer *guest;
    LIST_FOREACH(guest, &relay->peers, link)
        count += is_guest(guest);
    if (count >= MAX_GUESTS)
        return err_set(err, 0, "%d sattach clients are attached already", count);
    if (relay->finishing || relay->ledger.head->ending)
        return err_set(err, 0, "the step's output has ended");

    AUTO_CLOSE int fd = tcp_connect(&peer->address, err);
    if (fd < 0)
        return err_wrap(err, "sattach's stdio port");
    void *ring = mmap(NULL, FEED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ring == MAP_FAILED)
        return err_set(err, errno, "map a buffer for sattach");

    guest = NEW(struct peer);
    guest->relay = relay;
    guest->ring = ring;
    guest->feed = xcalloc(1, sizeof(struct feed) + relay->task_count * sizeof(uint64_t));
    add_peer(guest, take_fd(&fd), PEER_CONNECTING);
    render_greeting(&guest->outlet.queue, relay, peer, true);
    queue_add(&guest->outlet.queue, relay->recent.data, relay->recent.size);
    peer_flush(guest);
    return 0;
}

/* The size of the leading frames that must go for the rest to fit in `most`. */
static size_t excess(const struct byte_queue *frames, size_t most)
{
    size_t at = 0;
    while (frames->size - at > most)
        at += STDIO_HEADER_SIZE + stdio_header_decode(frames->data + at).size;
    return at;
}

static void remember(struct byte_queue *recent, const struct byte_queue *frames)
{
    size_t skipped = excess(frames, RECENT_MOST);
    /* Making twice the room spares a move for each short line. */
    if (recent->size + frames->size > RECENT_MOST) {
        size_t kept = RECENT_MOST / 2 - MIN(frames->size, RECENT_MOST / 2);
        queue_drop_front(recent, excess(recent, kept));
    }
    queue_add(recent, frames->data + skipped, frames->size - skipped);
}

static void broadcast(struct relay *relay, const struct byte_queue *frames)
{
    for (struct peer *peer = LIST_FIRST(&relay->peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        if (is_guest(peer)) {
            queue_add(&peer->outlet.queue, frames->data, frames->size);
            peer_flush(peer);
        }
    }
}

void guests_send(struct relay *relay, const struct byte_queue *frames)
{
    if (frames->size == 0)
        return;
    remember(&relay->recent, frames);
    broadcast(relay, frames);
}

void guests_send_ends(struct relay *relay)
{
    struct byte_queue frames = { 0 };
    render_ends(&frames, relay, true);
    broadcast(relay, &frames);
    queue_clear(&frames);
}

static bool lags(const struct peer *peer)
{
    return is_guest(peer) && peer->outlet.queue.size > BATCH_MOST;
}

bool guests_lag(const struct relay *relay)
{
    const struct peer *peer;
    LIST_FOREACH(peer, &relay->peers, link)
        if (lags(peer))
            return true;
    return false;
}

void guests_drop_lagging(struct relay *relay)
{
    for (struct peer *peer = LIST_FIRST(&relay->peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        if (lags(peer))
            peer_lose(peer, ETIMEDOUT);
    }
}
