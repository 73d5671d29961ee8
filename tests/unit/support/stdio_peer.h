/* The other end of a relay: listens on loopback and fails the test on anything srun would reject.
 */
#pragma once

#include "proto/stdio_frame.h"
#include "stepd/stdio/outlet.h"
#include "stepd/stdio/relay.h"

enum {
    PEER_MAX_TASKS = 8,
    PEER_DIALECT = 42,
    PEER_RANK = 3,
};

struct stdio_peer {
    struct ev_loop *loop;
    struct relay_peer contact;
    ev_io listener, readable;
    struct outlet outlet;
    struct byte_queue unparsed;
    size_t read_most; /* per turn of the loop */
    bool stays;       /* does not hang up after the last stream, as if stopped */

    bool greeted, hung_up, got_eof;
    uint32_t streams[3];                       /* still open, by kind */
    struct byte_queue text[PEER_MAX_TASKS][3]; /* by global task and kind */
    bool ended[PEER_MAX_TASKS][3];
    size_t test_replies, frames_cutting_a_line;
};

/* Returns a listening socket on 127.0.0.1 and its address. */
int listen_on_loopback(struct sockaddr_storage *address);

void stdio_peer_listen(struct stdio_peer *peer, struct ev_loop *loop);
void stdio_peer_send(struct stdio_peer *peer, enum stdio_kind kind, uint16_t task, const void *data,
                     size_t size);
void stdio_peer_hang_up(struct stdio_peer *peer);
void stdio_peer_free(struct stdio_peer *peer);
