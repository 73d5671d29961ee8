/* For the targets whose inputs are frames with their length prefix, as in tests/fixtures/wire. */
#pragma once

#include "proto/frame.h"
#include "proto/msg.h"
#include "tests/fuzz/fuzz.h"

static inline struct frame *frame_of(const uint8_t *data, size_t size)
{
    struct err err;
    if (size < FRAME_PREFIX_BYTES)
        return NULL;
    return frame_decode((struct bytes){ data + FRAME_PREFIX_BYTES, size - FRAME_PREFIX_BYTES },
                        &err);
}

/* Changes the body, and now and then the dialect, and keeps the envelope sound. */
static inline size_t mutate_body(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    AUTO_ARENA struct frame *frame = frame_of(data, size);
    if (!frame)
        return LLVMFuzzerMutate(data, size, most);
    AUTO_FREE uint8_t *body = memcpy(xmalloc(most), frame->body.data, frame->body.size);
    frame->body = (struct bytes){ body, LLVMFuzzerMutate(body, frame->body.size, most) };
    if (rand_r(&seed) % 16 == 0)
        frame->dialect = DIALECT_OLDEST + rand_r(&seed) % (DIALECT_NEWEST - DIALECT_OLDEST + 1);

    struct err err;
    AUTO_BUF struct buf out = { 0 };
    if (frame_encode(frame, &out, &err) < 0 || out.size > most)
        return size;
    memcpy(data, out.data, out.size);
    return out.size;
}
