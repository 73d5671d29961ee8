/* Reads or writes one frame on a TCP connection, within a deadline and without blocking. */
#pragma once

#include "proto/frame.h"

#include <ev.h>

struct stream {
    /* Ends each read or write. `failure` is NULL on success, and has the code ENODATA if the other
     * side closed before its first byte. */
    void (*done)(struct stream *stream, const struct err *failure);
    /* Optional: called when a read has taken more memory. It may close and free any stream. */
    void (*grew)(struct stream *stream);
    /* Optional, to read another format: how many more bytes it may have; 0 once whole; or -1. */
    ssize_t (*missing)(struct bytes got, struct err *err);

    int fd;
    struct buf buffer; /* the frame that was read, or that is to be written */
    struct bytes tail; /* optional: written after the buffer, and borrowed */
    size_t longest;    /* optional: of a frame to read */
    size_t progress, length;
    uint8_t prefix[FRAME_PREFIX_BYTES];
    ev_io io;
    ev_timer deadline;
};

void stream_read(struct stream *stream, double seconds);
/* The connection may still be in the making. */
void stream_write(struct stream *stream, double seconds);
/* Whether the other side has given up on the connection. */
bool stream_was_abandoned(const struct stream *stream);
void stream_close(struct stream *stream);
