/* Bytes that wait for a descriptor to take them. An empty outlet holds no memory. */
#pragma once

#include "common/base.h"

#include <ev.h>

struct bytes {
    uint8_t *data;
    size_t size, room;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size);
void bytes_drop_front(struct bytes *bytes, size_t size);
void bytes_clear(struct bytes *bytes);

struct outlet {
    ev_io writable; /* active exactly while the descriptor holds bytes up */
    struct bytes queue;
    uint64_t written;
};

/* Writes as much as the descriptor takes. Returns 0, or -1 with errno. */
int outlet_flush(struct ev_loop *loop, struct outlet *outlet);
void outlet_clear(struct ev_loop *loop, struct outlet *outlet);
