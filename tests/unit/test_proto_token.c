/* Tokens, their keys, and the credentials and lists that they carry. */
#include "proto/base64.h"
#include "proto/peers.h"
#include "proto/token.h"
#include "tests/unit/support/wire.h"

#include <openssl/hmac.h>
#include <time.h>

#define SECRET "sixteen bytes or more\n"
#define LISTED "\"kty\":\"oct\",\"alg\":\"HS256\",\"k\":\"c2l4dGVlbiBieXRlcyBvciBtb3JlCg\""

static struct err err;
static struct auth_sender sender;
static struct auth_options options = { .type = AUTH_TYPE_SLURM, .cred_type = AUTH_TYPE_SLURM };

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){ (const uint8_t *)text, strlen(text) };
}

static void use_keys(const char *content, bool is_list)
{
    token_keys_release(options.keys);
    if (!(options.keys = token_keys_parse(bytes_of(content), is_list, &err)))
        fail_msg("%s", err.text);
}

/* By hand, so that a test does not rest on token_sign. `more` adds claims. */
static char *make(const char *header, const char *context, const char *more)
{
    AUTO_FREE char *claims = xasprintf(
        "{\"iat\":5,\"exp\":%lld,\"ruid\":4294967295,\"uid\":7,\"gid\":8,\"context\":\"%s\"%s}",
        (long long)time(NULL) + 600, context, more);
    AUTO_FREE char *first = base64_encode_for_url(bytes_of(header));
    AUTO_FREE char *second = base64_encode_for_url(bytes_of(claims));
    AUTO_FREE char *both = xasprintf("%s.%s", first, second);
    uint8_t digest[32];
    HMAC(EVP_sha256(), SECRET, strlen(SECRET), (uint8_t *)both, strlen(both), digest, NULL);
    AUTO_FREE char *third = base64_encode_for_url((struct bytes){ digest, sizeof digest });
    return xasprintf("%s.%s", both, third);
}

#define PLAIN "{\"alg\":\"HS256\"}"

static enum auth_status verify(const char *token, enum auth_purpose purpose)
{
    json_auto_t *claims = NULL;
    return token_verify(options.keys, token, purpose, 0, &sender, &claims, &err);
}

static enum auth_status verify_made(const char *header, const char *context,
                                    enum auth_purpose purpose)
{
    AUTO_FREE char *token = make(header, context, "");
    return verify(token, purpose);
}

static void base64_reads_back_in_both_kinds(UNUSED void **state)
{
    unsigned seed = 1;
    for (size_t size = 0; size < 200; size++) {
        uint8_t bytes[200];
        for (size_t i = 0; i < size; i++)
            bytes[i] = rand_r(&seed);
        char *texts[] = { base64_encode((struct bytes){ bytes, size }),
                          base64_encode_for_url((struct bytes){ bytes, size }) };
        assert_null(strpbrk(texts[1], "+/="));
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            AUTO_BUF struct buf back = { 0 };
            assert_true(base64_decode(texts[i], strlen(texts[i]), &back));
            assert_bytes_equal(buf_bytes(&back), (struct bytes){ bytes, size });
            free(texts[i]);
        }
    }
    assert_false(base64_decode("QQ QQ", 5, &(struct buf){ 0 }));
    assert_false(base64_decode("Q=QQ", 4, &(struct buf){ 0 }));
}

static void each_context_serves_one_purpose(UNUSED void **state)
{
    static const char *const contexts[] = { "auth", "launch", "sbcast", "net", "sack", "" };
    use_keys(SECRET, false);
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        for (enum auth_purpose purpose = PURPOSE_MESSAGE; purpose <= PURPOSE_ADDRESSES; purpose++) {
            bool serves = i == purpose || (i == 4 && purpose == PURPOSE_MESSAGE);
            assert_int_equal(verify_made(PLAIN, contexts[i], purpose),
                             serves ? AUTH_OK : AUTH_MISMATCH);
        }
}

static void no_changed_token_passes(UNUSED void **state)
{
    use_keys(SECRET, false);
    AUTO_FREE char *token = make(PLAIN, "auth", "");
    assert_int_equal(verify(token, PURPOSE_MESSAGE), AUTH_OK);
    assert_int_equal(sender.uid, 7);
    unsigned seed = 1;
    for (char *at = token; *at; at++) {
        char was = *at;
        *at = (char)(was ^ (1 + rand_r(&seed) % 127));
        assert_int_not_equal(verify(token, PURPOSE_MESSAGE), AUTH_OK);
        assert_int_equal(sender.uid, (uid_t)-1);
        *at = was;
    }
    assert_int_equal(verify_made("{\"alg\":\"none\"}", "auth", PURPOSE_MESSAGE), AUTH_MALFORMED);
    AUTO_FREE char *twice = make(PLAIN, "auth", ",\"uid\":0");
    assert_int_equal(verify(twice, PURPOSE_MESSAGE), AUTH_MALFORMED);
}

static void a_list_signs_with_its_default_and_drops_expired_keys(UNUSED void **state)
{
    use_keys("\xef\xbb\xbf{\"keys\":[{\"kid\":\"spent\",\"exp\":\"9\"," LISTED "},\r\n"
             "{\"kid\":\"new\",\"use\":\"Default\"," LISTED "}]}",
             true);
    assert_string_equal(token_keys_find(options.keys, NULL)->id, "new");
    assert_int_equal(verify_made(PLAIN, "auth", PURPOSE_MESSAGE), AUTH_OK);
    assert_int_equal(verify_made("{\"alg\":\"HS256\",\"kid\":\"spent\"}", "auth", 0), AUTH_INVALID);
    assert_contains(err.text, "'spent' has expired");
    assert_int_equal(verify_made("{\"alg\":\"HS256\",\"kid\":\"x\"}", "auth", 0), AUTH_INVALID);
    assert_contains(err.text, "'x', which this node lacks");
}

static void a_bad_list_is_named_and_not_quoted(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "{\"keys\":[\n{\"k\":\"hush", "not JSON, from line 2" },
        { "{\"keys\":[]}", "1 to 256" },
        { "{\"keys\":[{" LISTED "}]}", "key 1: it needs a kid" },
        { "{\"keys\":[{\"kid\":\"a\"," LISTED "},{\"kid\":\"a\"," LISTED "}]}",
          "key 2: it needs a kid" },
        { "{\"keys\":[{\"kid\":\"a\"," LISTED ",\"k\":\"hush\"}]}", "16 bytes or more" },
        { "{\"keys\":[{\"kid\":\"a\"," LISTED ",\"alg\":\"RS256\"}]}", "alg HS256" },
        { "{\"keys\":[{\"kid\":\"a\",\"exp\":\"soon\"," LISTED "}]}", "exp is no time" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(token_keys_parse(bytes_of(cases[i][0]), true, &err));
        assert_contains(err.text, cases[i][1]);
        assert_null(strstr(err.text, "hush"));
    }
}

/* The captured launch, with the token in place of its whole credential or only of the signature. */
static struct msg_task_launch *launch_with(const char *more, bool is_whole)
{
    fixture_release = V26_05;
    AUTO_ARENA struct msg_task_launch *launch = fixture_msg("task_launch");
    AUTO_FREE char *payload = base64_encode(launch->cred.signature.covered);
    AUTO_FREE char *claims = xasprintf(",\"payload\":\"%s\"%s", payload, more);
    AUTO_FREE char *token = make(PLAIN, "launch", claims);
    launch->cred.signature.value = (struct bytes){ (uint8_t *)token, strlen(token) + 1 };
    launch->cred.signature.is_token = is_whole;
    AUTO_BUF struct buf body = { 0 };
    assert_ok(msg_encode(MSG_TASK_LAUNCH, V26_05, launch, &body, &err), err);
    return msg_decode(MSG_TASK_LAUNCH, V26_05, buf_bytes(&body), &err);
}

static enum auth_status verify_launch(const struct msg_task_launch *launch)
{
    return auth_verify_signature(&options, &launch->cred.signature, PURPOSE_LAUNCH, &sender, &err);
}

static void a_launch_takes_its_user_from_the_claims(UNUSED void **state)
{
    use_keys(SECRET, false);
    AUTO_ARENA struct msg_task_launch *launch =
        launch_with(",\"id\":{\"name\":\"ada\",\"groups\":{\"x\":8,\"y\":44}}", true);
    assert_non_null(launch);
    assert_int_equal(verify_launch(launch), AUTH_OK);
    assert_int_equal(launch->uid, 7);
    assert_int_equal(launch->cred.created, 5);
    assert_string_equal(launch->cred.user_name, "ada");
    assert_int_equal(launch->cred.gids.count, 2);
    assert_int_equal(launch->cred.gids.items[1], 44);
    AUTO_ARENA struct msg_task_launch *listed = launch_with(",\"id\":{\"gids\":[3]}", true);
    assert_int_equal(listed->cred.gids.items[0], 3);
}

static void a_token_vouches_for_no_fields_outside_it(UNUSED void **state)
{
    use_keys(SECRET, false);
    AUTO_ARENA struct msg_task_launch *launch = launch_with("", false);
    assert_int_equal(verify_launch(launch), AUTH_MISMATCH);
}

static void a_crowded_token_is_not_parsed(UNUSED void **state)
{
    AUTO_FREE char *crowd = memset(xcalloc(20001, 1), ',', 20000);
    assert_null(launch_with(crowd, true));
    assert_contains(err.text, "more than 16384 values");
}

static void peers_are_found_by_their_whole_name(UNUSED void **state)
{
    use_keys(SECRET, false);
    AUTO_FREE char *token =
        make(PLAIN, "net",
             ",\"netcred\":{\"addrs\":[{\"name\":\"n10\",\"ip\":\"::1\",\"port\":2},"
             "{\"name\":\"n1-b\",\"ip\":\"127.0.0.1\",\"port\":3},"
             "{\"name\":\"n1\",\"ip\":\"127.0.0.1\",\"port\":1}]}");
    AUTO_STRV struct strv peers = { 0 };
    struct peer_address found;
    assert_int_equal(auth_verify_addresses(&options, token, &sender, &peers, &err), AUTH_OK);
    assert_true(peers_find(&peers, "n1", &found) && found.port == 1);
    assert_true(peers_find(&peers, "n1-b", &found) && found.port == 3);
    assert_true(peers_find(&peers, "n10", &found));
    assert_string_equal(found.host, "::1");
    assert_false(peers_find(&peers, "n", &found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_reads_back_in_both_kinds),
        cmocka_unit_test(each_context_serves_one_purpose),
        cmocka_unit_test(no_changed_token_passes),
        cmocka_unit_test(a_list_signs_with_its_default_and_drops_expired_keys),
        cmocka_unit_test(a_bad_list_is_named_and_not_quoted),
        cmocka_unit_test(a_launch_takes_its_user_from_the_claims),
        cmocka_unit_test(a_token_vouches_for_no_fields_outside_it),
        cmocka_unit_test(a_crowded_token_is_not_parsed),
        cmocka_unit_test(peers_are_found_by_their_whole_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
