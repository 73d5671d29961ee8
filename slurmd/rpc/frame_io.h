/* Reads or writes one frame on a TCP connection, within a deadline and without blocking. */
#pragma once

#include "proto/frame.h"

#include <ev.h>

struct frame_io {
    /* Ends each read or write. `failure` is NULL on success, and has the code ENODATA if the other
     * side closed before its first byte. */
    void (*done)(struct frame_io *io, const struct err *failure);
    /* Optional: called when a read has taken more memory. It may close and free any of these. */
    void (*grew)(struct frame_io *io);
    /* Optional, to read another format: how many more bytes it may have; 0 once whole; or -1. */
    ssize_t (*missing)(struct bytes got, struct err *err);

    int fd;
    struct buf buffer; /* the frame that was read, or that is to be written */
    struct bytes tail; /* optional: written after the buffer, and borrowed */
    size_t longest;    /* optional: of a frame to read */
    size_t progress, length;
    uint8_t prefix[FRAME_PREFIX_BYTES];
    ev_io ready;
    ev_timer deadline;
};

void frame_io_read(struct frame_io *io, double seconds);
/* The connection may still be in the making. */
void frame_io_write(struct frame_io *io, double seconds);
/* Whether the other side has given up on the connection. */
bool frame_io_was_abandoned(const struct frame_io *io);
void frame_io_close(struct frame_io *io);
