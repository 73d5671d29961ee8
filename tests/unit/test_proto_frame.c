/* Frames: their headers in each dialect, their limits, and replies that come up a tree. */
#include "tests/unit/support/wire.h"

#include <arpa/inet.h>

#define LITERAL(text) ((struct bytes){ (const uint8_t *)(text), sizeof(text) - 1 })

static struct err err;

static struct frame *round_trip(const struct frame *frame, struct buf *bytes)
{
    assert_ok(frame_encode(frame, bytes, &err), err);
    struct bytes rest = { bytes->data + FRAME_PREFIX_BYTES, bytes->size - FRAME_PREFIX_BYTES };
    assert_int_equal(frame_length(bytes->data, &err), rest.size);
    struct frame *decoded = frame_decode(rest, &err);
    if (!decoded)
        fail_msg("%s", err.text);
    return decoded;
}

static void reads_a_forwarded_request(UNUSED void **state)
{
    AUTO_ARENA struct frame *frame = fixture_frame("task_launch_forwarded");
    assert_int_equal(frame->dialect, V22_05);
    assert_int_equal(frame->type, MSG_TASK_LAUNCH);
    assert_int_equal(frame->forward.count, 1);
    assert_string_equal(frame->forward.nodes, "n3");
    assert_int_equal(frame->forward.tree_width, 0);
    assert_int_equal(frame->origin.any.sa_family, AF_INET);
    assert_string_equal(inet_ntoa(frame->origin.v4.sin_addr), "127.0.0.1");
    assert_memory_equal(frame->credential, "MUNGE:", 6);
}

static void expect_header(enum dialect dialect, struct bytes want)
{
    struct frame frame = { dialect, FRAME_NO_CREDENTIAL | FRAME_HAS_ADDRESSES, MSG_PING,
                           .forward = { 1, "n", 5, .tree_width = 6, .tree_depth = 7, "a" } };
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_ARENA struct frame *decoded = round_trip(&frame, &bytes);
    assert_int_equal(bytes.data[FRAME_PREFIX_BYTES], dialect);
    assert_bytes_equal((struct bytes){ bytes.data + 6, bytes.size - 6 }, want);
}

/* These bytes follow pack_header() of 22.05, 24.11 and 26.05. */
static void lays_out_each_dialect(UNUSED void **state)
{
#define FLAGS "\0\xc0"
#define COMMON                                                                                     \
    "\x03\xf0"                                                                                     \
    "\0\0\0\0"                                                                                     \
    "\0\1"                                                                                         \
    "\0\0\0\2n\0"                                                                                  \
    "\0\0\0\5"                                                                                     \
    "\0\6"
#define ADDRESSES "\0\0\0\2a\0"
#define NO_REPLIES_NO_ORIGIN "\0\0\0\0"
    for (enum dialect dialect = V20_11; dialect <= V21_08; dialect++)
        expect_header(dialect, LITERAL(FLAGS "\0\0" COMMON NO_REPLIES_NO_ORIGIN));
    for (enum dialect dialect = V22_05; dialect <= V23_02; dialect++)
        expect_header(dialect, LITERAL(FLAGS COMMON NO_REPLIES_NO_ORIGIN));
    for (enum dialect dialect = V23_11; dialect <= V24_05; dialect++)
        expect_header(dialect, LITERAL(FLAGS COMMON ADDRESSES NO_REPLIES_NO_ORIGIN));
    for (enum dialect dialect = V24_11; dialect <= V26_05; dialect++)
        expect_header(dialect, LITERAL(FLAGS COMMON ADDRESSES "\0\7" NO_REPLIES_NO_ORIGIN));
}

static void keeps_an_ipv6_origin(UNUSED void **state)
{
    struct frame frame = { V22_05, .type = MSG_PING, .credential = "c" };
    frame.origin.v6 = (struct sockaddr_in6){ AF_INET6, htons(6818), .sin6_addr = in6addr_loopback };
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_ARENA struct frame *decoded = round_trip(&frame, &bytes);
    assert_memory_equal(&decoded->origin.v6, &frame.origin.v6, sizeof frame.origin.v6);
}

static void flattens_replies(UNUSED void **state)
{
    AUTO_ARENA struct frame *child = fixture_frame("step_stat_reply_tree");
    struct frame frame = { V22_05, .type = MSG_RC, .credential = "c", .body = LITERAL("\0\0\0\0") };
    replies_add_frame(&frame.replies, "child", child);
    replies_add_failure(&frame.replies, "gone", RC_CONNECTION_FAILED);
    AUTO_BUF struct buf bytes = { 0 };
    AUTO_ARENA struct frame *decoded = round_trip(&frame, &bytes);
    replies_clear(&frame.replies);

    const struct node_reply *replies = decoded->replies.items;
    assert_int_equal(decoded->replies.count, 4);
    assert_string_equal(replies[0].node, "child");
    assert_bytes_equal(replies[0].body, child->body);
    for (int i = 1; i <= 2; i++) {
        AUTO_ARENA struct msg_step_stat_reply *stat =
            msg_decode(replies[i].type, V22_05, replies[i].body, &err);
        assert_non_null(stat);
        assert_string_equal(stat->node, replies[i].node);
    }
    assert_string_equal(replies[3].node, "gone");
    assert_int_equal(replies[3].type, MSG_FORWARD_FAILED);
    assert_int_equal(replies[3].error, RC_CONNECTION_FAILED);
    assert_int_equal(replies[3].body.size, 0);
}

static void reads_a_forwarding_failure(UNUSED void **state)
{
    AUTO_ARENA struct frame *frame = fixture_frame("rc_tree_failed");
    const struct node_reply *reply = frame->replies.items, *end = reply + frame->replies.count;
    while (reply < end && strcmp(reply->node, "n3") != 0)
        reply++;
    assert_true(reply < end);
    assert_int_equal(reply->type, MSG_FORWARD_FAILED);
    assert_int_equal(reply->error, RC_CONNECTION_FAILED);
}

static void answers_pings_in_every_dialect(UNUSED void **state)
{
    struct msg_ping_reply ping = { 150, 2048, "n1" };
    for (enum dialect dialect = DIALECT_OLDEST; dialect <= DIALECT_NEWEST; dialect++) {
        assert_true(msg_known(MSG_PING, dialect) && msg_known(MSG_REGISTRATION_REQUEST, dialect));
        assert_true(msg_known(MSG_RC, dialect));
        AUTO_BUF struct buf body = { 0 };
        assert_ok(msg_encode(MSG_PING_REPLY, dialect, &ping, &body, &err), err);
        assert_int_equal(body.size, dialect == V26_05 ? 19 : 12);

        struct node_reply below = { "n2", .type = MSG_PING_REPLY, .body = buf_bytes(&body) };
        struct frame frame = { dialect, .type = MSG_PING_REPLY, .replies = { 1, &below },
                               .credential = "c", .body = buf_bytes(&body) };
        AUTO_BUF struct buf bytes = { 0 };
        AUTO_ARENA struct frame *decoded = round_trip(&frame, &bytes);
        assert_bytes_equal(decoded->replies.items[0].body, buf_bytes(&body));
    }
}

static void expect_refusal(struct bytes bytes, int code, const char *cause)
{
    assert_null(frame_decode(bytes, &err));
    assert_int_equal(err.code, code);
    assert_contains(err.text, cause);
}

static void refuses_with_the_cause(UNUSED void **state)
{
    assert_int_equal(frame_length((const uint8_t *)"\x04\0\0\0", &err), -1);
    assert_contains(err.text, "past the limit of 64 MiB");
    assert_int_equal(frame_length((const uint8_t *)"\0\0\0\0", &err), -1);

#define BODYLESS_PING                                                                              \
    "\x26\0"                                                                                       \
    "\0\0"                                                                                         \
    "\x03\xf0"                                                                                     \
    "\0\0\0\0"                                                                                     \
    "\0\0"
    expect_refusal(LITERAL("\x23\0"), EPROTONOSUPPORT, "version 35.0");
    expect_refusal(LITERAL("\x2e\0"), EPROTONOSUPPORT, "version 46.0");
    expect_refusal(LITERAL(BODYLESS_PING "\0\0\0\0"
                                         "\0\0\0\x66"),
                   EPROTONOSUPPORT, "AuthType 102");
    expect_refusal(LITERAL(BODYLESS_PING "\0\0\0\0"
                                         "\0\0\0\x65"
                                         "\0\0\0\0"),
                   0, "credential is missing");
    expect_refusal(LITERAL(BODYLESS_PING "\0\0\0\0"
                                         "\0\0\0\x65"
                                         "\0\0\0\1\0"
                                         "!"),
                   0, "not the 0 announced");
    expect_refusal(LITERAL(BODYLESS_PING "\0\1"
                                         "\0\0\0\0"
                                         "\x0f\xa5"
                                         "\0\0\0\0"),
                   0, "a batch launch is not a node's reply");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_forwarded_request),
        cmocka_unit_test(lays_out_each_dialect),
        cmocka_unit_test(keeps_an_ipv6_origin),
        cmocka_unit_test(flattens_replies),
        cmocka_unit_test(reads_a_forwarding_failure),
        cmocka_unit_test(answers_pings_in_every_dialect),
        cmocka_unit_test(refuses_with_the_cause),
    };
    return cmocka_run_group_tests_name("proto_frame", tests, NULL, NULL);
}
