/* The envelope of a message. It is read, and can be passed on, without decoding the body. */
#pragma once

#include "common/err.h"
#include "proto/arena.h"
#include "proto/codes.h"
#include "proto/types.h"

/* On a connection, each frame follows its length. */
#define FRAME_PREFIX_BYTES 4

enum frame_flag {
    FRAME_NO_CREDENTIAL = 0x40, /* in replies of newer dialects; never accept it in a request */
    FRAME_HAS_ADDRESSES = 0x80,
};

/* The nodes that the receiver must pass the message on to. */
struct forward {
    uint16_t count; /* if 0, the rest is not sent */
    const char *nodes;
    uint32_t timeout_ms;
    uint16_t tree_width; /* 0, as stock nodes send it, leaves it to TreeWidth */
    uint16_t tree_depth;
    const char *addresses; /* a credential that lists where they listen */
};

/* The answer of one node further down the tree. */
struct node_reply {
    const char *node;
    int32_t error;
    uint16_t type; /* MSG_FORWARD_FAILED, with no body, if `error` kept it from answering */
    struct bytes body;
};

struct replies {
    ARRAY_OF(struct node_reply);
};

struct frame {
    enum dialect dialect;
    uint16_t flags;
    uint16_t type; /* enum msg_type */
    struct forward forward;
    struct replies replies;
    union address origin;   /* the first sender, once the message has been forwarded */
    const char *credential; /* NULL with FRAME_NO_CREDENTIAL, and only then */
    struct bytes body;
};

/* Returns the number of bytes that follow `prefix`, or -1 if no frame may have that length. */
ssize_t frame_length(const uint8_t prefix[FRAME_PREFIX_BYTES], struct err *err);

/*
 * Reads what followed the prefix. The frame points into `bytes`; free it with arena_free(). The
 * code is EPROTONOSUPPORT for an unknown dialect or AuthType.
 */
struct frame *frame_decode(struct bytes bytes, struct err *err);

/* Appends the prefix and the frame. To forward, copy a frame and change `forward` and `origin`. */
int frame_encode(const struct frame *frame, struct buf *out, struct err *err);
/* All but the body, which the caller sends after it. */
int frame_encode_head(const struct frame *frame, struct buf *out, struct err *err);

/* These collect answers into a list, at first all zeroes, that owns copies of them. */

/* Adds the answer of `node` itself, and those of the nodes below it. */
void replies_add_frame(struct replies *list, const char *node, const struct frame *frame);
void replies_add_failure(struct replies *list, const char *node, int32_t error);
void replies_clear(struct replies *list);
