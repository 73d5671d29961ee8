/* Passes a request on to the nodes in its header, as a tree, and gathers their answers. */
#pragma once

#include "proto/frame.h"

/* Whatever width the sender names; each branch costs a descriptor and a copy of the header. */
enum {
    FORWARD_MAX_WIDTH = 64
};

/*
 * Adds one entry per listed node to `replies`, unless the request is of a kind that has no reply.
 * Calls `done` from the loop. `frame` and `replies` must live until then.
 */
void forward_start(const struct frame *frame, const union address *sender, bool expects_reply,
                   struct replies *replies, void (*done)(void *context), void *context);
