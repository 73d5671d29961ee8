/* Signing and verifying, against two private munged that have different keys. */
#include "proto/auth.h"
#include "tests/unit/support/wire.h"

#include <munge.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

static struct munged {
    char folder[32];
    struct auth_options options;
    pid_t pid;
} ours, theirs;

static void start_munged(struct munged *munged)
{
    strcpy(munged->folder, "/tmp/drover-munge-XXXXXX");
    assert_non_null(mkdtemp(munged->folder));
    munged->options.socket = xasprintf("%s/socket", munged->folder);
    char *script = "cd $0 && umask 077 && head -c 128 /dev/urandom >key && "
                   "PATH=$PATH:/usr/sbin exec munged --foreground --force --socket=$0/socket "
                   "--key-file=$0/key --pid-file=$0/pid --seed-file=$0/seed 2>log";
    char *argv[] = { "sh", "-c", script, munged->folder, NULL };
    assert_int_equal(posix_spawnp(&munged->pid, "sh", NULL, NULL, argv, environ), 0);

    AUTO_FREE char *listening = xasprintf("%s/pid", munged->folder);
    while (access(listening, F_OK) < 0) {
        if (waitpid(munged->pid, NULL, WNOHANG) != 0)
            fail_msg("munged did not start; see %s/log", munged->folder);
        usleep(10000);
    }
}

static void stop_munged(struct munged *munged)
{
    if (munged->pid > 0 && kill(munged->pid, SIGKILL) == 0)
        waitpid(munged->pid, NULL, 0);
    static const char *files[] = { "key", "log", "pid", "socket", "socket.lock", "" };
    for (size_t i = 0; *munged->folder && i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", munged->folder, files[i]);
        remove(path);
    }
}

static int start_both(UNUSED void **state)
{
    start_munged(&ours);
    start_munged(&theirs);
    return 0;
}

static int stop_both(UNUSED void **state)
{
    stop_munged(&ours);
    stop_munged(&theirs);
    return 0;
}

static struct err err;
static struct auth_sender sender;

static struct frame message(enum msg_type type, enum dialect dialect, const char *body)
{
    return (struct frame){ dialect, .type = type, .body = { (const uint8_t *)body, strlen(body) } };
}

static char *sign(const struct auth_options *options, struct frame *frame, uid_t reader)
{
    char *credential = auth_sign(options, frame, reader, &err);
    assert_non_null(credential);
    frame->credential = credential;
    return credential;
}

static char *sign_payload(const void *payload, size_t size)
{
    char *credential = NULL;
    munge_ctx_t context = munge_ctx_create();
    munge_ctx_set(context, MUNGE_OPT_SOCKET, ours.options.socket);
    assert_int_equal(munge_encode(&credential, context, payload, (int)size), EMUNGE_SUCCESS);
    munge_ctx_destroy(context);
    return credential;
}

static enum auth_status verify(const struct frame *frame)
{
    return auth_verify(&ours.options, frame, &sender, &err);
}

static void names_the_sender_even_on_replay(UNUSED void **state)
{
    struct frame frame = message(MSG_NOTIFY, V22_05, "body");
    time_t before = time(NULL);
    AUTO_FREE char *credential = sign(&ours.options, &frame, AUTH_ANY_READER);
    assert_int_equal(verify(&frame), AUTH_OK);
    assert_int_equal(sender.uid, geteuid());
    assert_int_equal(sender.gid, getegid());
    assert_in_range(sender.signed_at, before, time(NULL));
    assert_int_equal(sender.expires - sender.signed_at, 300);

    struct auth_sender first = sender;
    assert_int_equal(verify(&frame), AUTH_REPLAYED);
    assert_memory_equal(&sender, &first, sizeof first);
}

static void fingerprint_survives_respelling(UNUSED void **state)
{
    struct frame frame = message(MSG_PING, V22_05, "");
    AUTO_FREE char *credential = sign(&ours.options, &frame, AUTH_ANY_READER);
    assert_int_equal(verify(&frame), AUTH_OK);
    struct auth_sender first = sender;

    AUTO_FREE char *respelled = xasprintf(" %.20s\n %s\n", credential, credential + 20);
    frame.credential = respelled;
    assert_int_equal(verify(&frame), AUTH_REPLAYED);
    assert_memory_equal(sender.fingerprint, first.fingerprint, sizeof first.fingerprint);

    AUTO_FREE char *another = sign(&ours.options, &frame, AUTH_ANY_READER);
    assert_int_equal(verify(&frame), AUTH_OK);
    assert_memory_not_equal(sender.fingerprint, first.fingerprint, sizeof first.fingerprint);
}

/* The second check is also a replay, which must not hide the mismatch. */
static void binds_body_and_type(UNUSED void **state)
{
    struct frame frame = message(MSG_NOTIFY, V22_05, "body");
    AUTO_FREE char *credential = sign(&ours.options, &frame, AUTH_ANY_READER);
    frame.body.size--;
    assert_int_equal(verify(&frame), AUTH_MISMATCH);
    frame.body.size++;
    frame.type = MSG_ABORT_JOB;
    assert_int_equal(verify(&frame), AUTH_MISMATCH);
}

static enum auth_status verify_payload(struct frame frame, const char *payload)
{
    AUTO_FREE char *credential = sign_payload(payload, strlen(payload));
    frame.credential = credential;
    return verify(&frame);
}

static enum auth_status sign_and_verify(struct frame frame)
{
    AUTO_FREE char *credential = sign(&ours.options, &frame, AUTH_ANY_READER);
    return verify(&frame);
}

static void limits_payloads_that_leave_the_body_open(UNUSED void **state)
{
    const char *ping = "\x01\x03\xf0";
    assert_int_equal(verify_payload(message(MSG_PING, V22_05, ""), ping), AUTH_OK);
    assert_int_equal(verify_payload(message(MSG_RECONFIGURE, V22_05, ""), ping), AUTH_MISMATCH);
    assert_int_equal(verify_payload(message(MSG_PING, V22_05, "body"), ping), AUTH_UNKNOWN_HASH);
    assert_int_equal(verify_payload(message(MSG_PING, V22_05, ""), ""), AUTH_UNKNOWN_HASH);
    assert_int_equal(verify_payload(message(MSG_PING, V24_11, ""), "\x04sha3"), AUTH_UNKNOWN_HASH);

    assert_int_equal(sign_and_verify(message(MSG_PING, V20_11, "")), AUTH_OK);
    assert_int_equal(sign_and_verify(message(MSG_PING_REPLY, V20_11, "body")), AUTH_OK);
    assert_int_equal(sign_and_verify(message(MSG_SHUTDOWN, V20_11, "body")), AUTH_UNKNOWN_HASH);
}

static void tells_failures_apart(UNUSED void **state)
{
    struct frame frame = message(MSG_PING, V22_05, "");
    assert_int_equal(verify(&frame), AUTH_MISSING);
    frame.credential = "MUNGE:nonsense:";
    assert_int_equal(verify(&frame), AUTH_INVALID);

    AUTO_FREE char *foreign = sign(&theirs.options, &frame, AUTH_ANY_READER);
    assert_int_equal(verify(&frame), AUTH_INVALID);
    assert_contains(err.text, "another MUNGE key");
    assert_int_equal(sender.uid, (uid_t)-1);

    AUTO_FREE char *restricted = sign(&ours.options, &frame, geteuid() + 1);
    assert_int_equal(verify(&frame), AUTH_NOT_FOR_US);
    AUTO_FREE char *for_us = sign(&ours.options, &frame, geteuid());
    assert_int_equal(verify(&frame), AUTH_OK);

    AUTO_FREE char *nowhere = xasprintf("%s/no-socket", ours.folder);
    struct auth_options down = { .socket = nowhere };
    assert_int_equal(auth_verify(&down, &frame, &sender, &err), AUTH_UNAVAILABLE);
    assert_contains(err.text, nowhere);
    assert_null(auth_sign(&down, &frame, AUTH_ANY_READER, &err));
    assert_contains(err.text, nowhere);
}

static void dates_an_expired_credential(UNUSED void **state)
{
    struct auth_options brief = { ours.options.socket, .ttl_seconds = 1 };
    struct frame frame = message(MSG_PING, V22_05, "");
    time_t before = time(NULL);
    AUTO_FREE char *credential = sign(&brief, &frame, AUTH_ANY_READER);
    time_t after = time(NULL);
    while (time(NULL) <= after + brief.ttl_seconds)
        usleep(50000);
    assert_int_equal(verify(&frame), AUTH_EXPIRED);
    assert_in_range(sender.signed_at, before, after);
    assert_contains(err.text, "s ago");
}

static enum auth_status verify_launch(struct bytes body)
{
    AUTO_ARENA struct msg_task_launch *launch = msg_decode(MSG_TASK_LAUNCH, V22_05, body, &err);
    assert_non_null(launch);
    return auth_verify_signature(&ours.options, &launch->cred.signature, PURPOSE_LAUNCH, &sender,
                                 &err);
}

static void checks_a_step_credential(UNUSED void **state)
{
    AUTO_ARENA struct msg_task_launch *launch = fixture_msg("task_launch");
    struct signature *signature = &launch->cred.signature;
    assert_int_equal(auth_verify_signature(&ours.options, signature, PURPOSE_LAUNCH, &sender, &err),
                     AUTH_INVALID);

    AUTO_FREE char *value = sign_payload(signature->covered.data, signature->covered.size);
    signature->value = (struct bytes){ (uint8_t *)value, strlen(value) + 1 };
    AUTO_BUF struct buf genuine = { 0 };
    assert_ok(msg_encode(MSG_TASK_LAUNCH, V22_05, launch, &genuine, &err), err);
    assert_int_equal(verify_launch(buf_bytes(&genuine)), AUTH_OK);
    assert_int_equal(sender.uid, geteuid());
    assert_int_equal(verify_launch(buf_bytes(&genuine)), AUTH_REPLAYED);

    launch->cred.uid = 0;
    AUTO_BUF struct buf altered = { 0 };
    assert_ok(msg_encode(MSG_TASK_LAUNCH, V22_05, launch, &altered, &err), err);
    assert_int_equal(verify_launch(buf_bytes(&altered)), AUTH_MISMATCH);

    signature->value.size = 0;
    assert_int_equal(auth_verify_signature(&ours.options, signature, PURPOSE_LAUNCH, &sender, &err),
                     AUTH_MISSING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_the_sender_even_on_replay),
        cmocka_unit_test(fingerprint_survives_respelling),
        cmocka_unit_test(binds_body_and_type),
        cmocka_unit_test(limits_payloads_that_leave_the_body_open),
        cmocka_unit_test(tells_failures_apart),
        cmocka_unit_test(dates_an_expired_credential),
        cmocka_unit_test(checks_a_step_credential),
    };
    return cmocka_run_group_tests_name("proto_auth", tests, start_both, stop_both);
}
