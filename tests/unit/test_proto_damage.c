/* Every captured frame: written back byte for byte, cut short at every byte, and damaged. */
#include "tests/unit/support/wire.h"

#include <glob.h>

#define ROUNDS 400

static struct err err;

static void each_fixture(void (*check)(const char *name, const struct frame *frame))
{
    glob_t found;
    AUTO_FREE char *pattern = fixture_path("*.bin");
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *file = basename(found.gl_pathv[i]);
        AUTO_FREE char *name = xstrndup(file, strcspn(file, "."));
        AUTO_ARENA struct frame *frame = fixture_frame(name);
        check(name, frame);
    }
    globfree(&found);
}

static struct buf encode_frame(const struct frame *frame)
{
    struct buf bytes = { 0 };
    assert_ok(frame_encode(frame, &bytes, &err), err);
    return bytes;
}

static struct bytes after_prefix(const struct buf *bytes)
{
    return (struct bytes){ bytes->data + FRAME_PREFIX_BYTES, bytes->size - FRAME_PREFIX_BYTES };
}

/* Slurm fills in fields of these that drover's tables drop. */
static bool drops_fields(enum msg_type type)
{
    bool names_a_step = type == MSG_PID_TO_JOB_REPLY || type == MSG_PROLOG_COMPLETE;
    return type == MSG_JOB_INFO_REPLY || type == MSG_STEP_INFO_REPLY || type == MSG_STEP_INFO ||
           type == MSG_JOB_INFO || type == MSG_UPDATE_JOB || type == MSG_REQUEUE ||
           type == MSG_REBOOT || (fixture_release >= V25_11 && names_a_step);
}

static void check_rewriting(const char *name, const struct frame *frame)
{
    AUTO_FREE char *file = xasprintf("%s.bin", name);
    AUTO_BUF struct buf captured = fixture_file(file);
    AUTO_BUF struct buf framed = encode_frame(frame);
    assert_bytes_equal(buf_bytes(&framed), buf_bytes(&captured));

    AUTO_ARENA void *msg = fixture_msg(name);
    AUTO_BUF struct buf body = { 0 };
    assert_ok(msg_encode(frame->type, frame->dialect, msg, &body, &err), err);
    if (!drops_fields(frame->type) &&
        (body.size != frame->body.size ||
         (body.size && memcmp(body.data, frame->body.data, body.size))))
        fail_msg("%s is not written as it was read", name);
}

static void rewrites_exactly(UNUSED void **state)
{
    each_fixture(check_rewriting);
}

/* What a message says in one dialect can be said in each, and is then written the same again. */
static void check_translation(const char *name, const struct frame *frame)
{
    AUTO_ARENA void *msg = fixture_msg(name);
    if (frame->type == MSG_UPDATE_JOB)
        ((struct msg_update_job *)msg)->select_plugin = SELECT_CONS_TRES;
    for (enum dialect dialect = DIALECT_SPOKEN; dialect <= DIALECT_NEWEST; dialect++) {
        AUTO_BUF struct buf once = { 0 };
        AUTO_BUF struct buf twice = { 0 };
        if (frame->type == MSG_PROLOG_LAUNCH || frame->type == MSG_TERMINATE_JOB)
            if (dialect > frame->dialect) /* a newer credential has more to say about GRES */
                break;
        assert_ok(msg_encode(frame->type, dialect, msg, &once, &err), err);
        AUTO_ARENA void *again = msg_decode(frame->type, dialect, buf_bytes(&once), &err);
        if (!again)
            fail_msg("%s in dialect %u: %s", name, dialect, err.text);
        assert_ok(msg_encode(frame->type, dialect, again, &twice, &err), err);
        assert_bytes_equal(buf_bytes(&twice), buf_bytes(&once));
    }
}

static void translates_into_every_dialect(UNUSED void **state)
{
    each_fixture(check_translation);
}

static void check_truncation(UNUSED const char *name, const struct frame *frame)
{
    AUTO_BUF struct buf framed = encode_frame(frame);
    for (size_t size = 0; size < after_prefix(&framed).size; size++) {
        AUTO_BUF struct buf cut = exact_copy(after_prefix(&framed), size);
        assert_null(frame_decode(buf_bytes(&cut), &err));
    }

    /* Of job and step information only the start is read, so there the later cuts do no harm. */
    bool complete = false;
    for (size_t size = 0; size < frame->body.size; size++) {
        struct bytes cut = { frame->body.data, size };
        AUTO_ARENA void *msg = msg_decode(frame->type, frame->dialect, cut, &err);
        complete |= msg && frame->type == MSG_JOB_INFO_REPLY && size > 300;
        complete |= msg && frame->type == MSG_STEP_INFO_REPLY && size >= 80;
        assert_int_equal(msg != NULL, complete);
    }
}

static void refuses_every_truncation(UNUSED void **state)
{
    each_fixture(check_truncation);
}

/* Uses a credential as the daemon would, for ASan to watch. */
static void use_credential(const struct job_cred *cred)
{
    struct node_share share;
    if (cred_node_share(cred, "n2", &share, &err) == 0)
        assert_in_range(bitmap_count(share.step_cores), 0, share.job_cores.size);
}

/* What is still accepted must be stable: written and read again, it is written the same. */
static void check_damaged_body(const struct frame *frame, struct bytes body)
{
    AUTO_ARENA void *msg = msg_decode(frame->type, frame->dialect, body, &err);
    if (!msg)
        return;
    if (frame->type == MSG_TASK_LAUNCH)
        use_credential(&((struct msg_task_launch *)msg)->cred);
    if (frame->type == MSG_STEP_COMPLETE)
        acct_to_figures(((struct msg_step_complete *)msg)->acct, &(struct tres_list){ 0 });

    AUTO_BUF struct buf once = { 0 };
    AUTO_BUF struct buf twice = { 0 };
    assert_ok(msg_encode(frame->type, frame->dialect, msg, &once, &err), err);
    AUTO_ARENA void *again = msg_decode(frame->type, frame->dialect, buf_bytes(&once), &err);
    assert_non_null(again);
    assert_ok(msg_encode(frame->type, frame->dialect, again, &twice, &err), err);
    assert_bytes_equal(buf_bytes(&twice), buf_bytes(&once));
}

static void check_damage(UNUSED const char *name, const struct frame *frame)
{
    AUTO_BUF struct buf framed = encode_frame(frame);
    unsigned seed = frame->type;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_BUF struct buf body = exact_copy(frame->body, frame->body.size);
        damage(&body, &seed);
        check_damaged_body(frame, buf_bytes(&body));

        AUTO_BUF struct buf whole = exact_copy(after_prefix(&framed), after_prefix(&framed).size);
        damage(&whole, &seed);
        AUTO_ARENA struct frame *damaged = frame_decode(buf_bytes(&whole), &err);
        if (damaged)
            check_damaged_body(damaged, damaged->body);
    }
}

static void survives_damage(UNUSED void **state)
{
    each_fixture(check_damage);
}

static void expect_refusal(enum msg_type type, const char *body, size_t size, const char *cause)
{
    assert_null(msg_decode(type, V22_05, (struct bytes){ (const uint8_t *)body, size }, &err));
    assert_contains(err.text, cause);
}

static void names_the_fault(UNUSED void **state)
{
    expect_refusal(MSG_STEP_PIDS_REPLY, "\0\0\0\0\x7f\xff\xff\xff....", 12,
                   "step processes: pids: 2147483647 items cannot fit in the 4 bytes");
    expect_refusal(MSG_STEP_PIDS_REPLY, "\0\0\0\2n1", 6, "node: the string has no end");
    expect_refusal(MSG_RC, "12345", 5, "1 bytes follow its end");
    expect_refusal(4242, "", 0, "unknown message (4242)");
    assert_int_equal(err.code, EPROTONOSUPPORT);
}

static void refuses_to_write_nonsense(UNUSED void **state)
{
    AUTO_BUF struct buf out = { 0 };
    uint32_t ids[2] = { 0 };
    struct msg_tasks_started uneven = { .pids = { 2, ids }, .tasks = { 1, ids } };
    assert_int_equal(msg_encode(MSG_TASKS_STARTED, V22_05, &uneven, &out, &err), -1);
    assert_contains(err.text, "tasks: 1 items where 2 belong");

    struct msg_forward_data huge = { .data = { (uint8_t *)ids, FRAME_MAX_BYTES } };
    assert_int_equal(msg_encode(MSG_FORWARD_DATA, V22_05, &huge, &out, &err), -1);
    assert_contains(err.text, "longer than 64 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rewrites_exactly),
        cmocka_unit_test(refuses_every_truncation),
        cmocka_unit_test(survives_damage),
        cmocka_unit_test(names_the_fault),
        cmocka_unit_test(refuses_to_write_nonsense),
        cmocka_unit_test(translates_into_every_dialect),
    };
    return run_for_each_release("proto_damage", tests, COUNT_OF(tests));
}
