/* Bytes that wait for a descriptor to take them. An empty outlet holds no memory. */
#pragma once

#include "common/base.h"

#include <ev.h>

struct byte_queue {
    uint8_t *data;
    size_t size, room;
};

void queue_add(struct byte_queue *queue, const void *data, size_t size);
void queue_drop_front(struct byte_queue *queue, size_t size);
void queue_clear(struct byte_queue *queue);

struct outlet {
    ev_io writable; /* active exactly while the descriptor holds bytes up */
    struct byte_queue queue;
    uint64_t written;
};

/* Writes as much as the descriptor takes. Returns 0, or -1 with errno. */
int outlet_flush(struct ev_loop *loop, struct outlet *outlet);
void outlet_clear(struct ev_loop *loop, struct outlet *outlet);
