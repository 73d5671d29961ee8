/* Frames, and their bodies in every dialect. What is accepted must be written back stably. */
#include "tests/fuzz/frames.h"

static struct err err;

static void assert_same(const struct buf *once, const struct buf *twice)
{
    assert(once->size == twice->size);
    assert(!once->size || memcmp(once->data, twice->data, once->size) == 0);
}

static void check_frame(const struct frame *frame)
{
    AUTO_BUF struct buf once = { 0 }, twice = { 0 };
    assert(frame_encode(frame, &once, &err) == 0);
    AUTO_ARENA struct frame *again = frame_of(once.data, once.size);
    assert(again && frame_encode(again, &twice, &err) == 0);
    assert_same(&once, &twice);
}

static void check_body(enum msg_type type, enum dialect dialect, struct bytes body)
{
    AUTO_ARENA void *msg = msg_decode(type, dialect, body, &err);
    if (!msg)
        return;
    if (type == MSG_STEP_COMPLETE)
        acct_to_figures(((struct msg_step_complete *)msg)->acct, &(struct tres_list){ 0 });

    AUTO_BUF struct buf once = { 0 }, twice = { 0 };
    if (msg_encode(type, dialect, msg, &once, &err) < 0)
        return;
    AUTO_ARENA void *again = msg_decode(type, dialect, buf_bytes(&once), &err);
    assert(again && msg_encode(type, dialect, again, &twice, &err) == 0);
    assert_same(&once, &twice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= FRAME_PREFIX_BYTES)
        assert(frame_length(data, &err) <= (ssize_t)FRAME_MAX_BYTES);
    AUTO_ARENA struct frame *frame = frame_of(data, size);
    if (!frame)
        return 0;
    check_frame(frame);
    check_body(frame->type, frame->dialect, frame->body);
    for (uint32_t i = 0; i < frame->replies.count; i++)
        check_body(frame->replies.items[i].type, frame->dialect, frame->replies.items[i].body);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    return seed % 2 ? mutate_body(data, size, most, seed) : LLVMFuzzerMutate(data, size, most);
}
