/* What the daemon says when credentials wait too long for their worker. */
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/auth_job.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static char last_line[256], blamed[32];

static void keep_line(UNUSED enum log_level level, const char *line)
{
    text_copy(last_line, sizeof last_line, line);
}

static bool keep_peer(UNUSED enum auth_failure kind, const char *peer, UNUSED const char *detail)
{
    text_copy(blamed, sizeof blamed, peer);
    return false;
}

static void on_done(UNUSED struct auth_job *job)
{
    ev_break(main_loop(), EVBREAK_ONE);
}

/* The frame has no credential, so neither munged nor a key is needed. */
static enum auth_status verify_within(enum auth_type type, uint32_t seconds)
{
    static struct conf conf;
    conf = (struct conf){ .auth_type = type, .cred_type = type, .message_timeout = seconds };
    node.conf = &conf;
    struct auth_job job = { on_done, &(struct frame){ 0 }, .caller_counts_failure = true };
    auth_job_verify(&job);
    ev_run(main_loop(), 0);
    return job.status;
}

static void expect_backlog(enum auth_type type, const char *peer, const char *recovery)
{
    log_set_sink(keep_line);
    rpc_owner.note_auth_failure = keep_peer;
    assert_int_equal(verify_within(type, 0), AUTH_UNAVAILABLE);
    assert_string_equal(blamed, peer);
    assert_int_equal(verify_within(type, 60), AUTH_MISSING);
    assert_non_null(strstr(last_line, recovery));
    assert_null(auth_trouble());
}

static void test_a_backlog_under_munge_is_put_down_to_munged(UNUSED void **state)
{
    expect_backlog(AUTH_TYPE_MUNGE, "munged", "munged answers again");
}

static void test_a_backlog_of_tokens_is_not(UNUSED void **state)
{
    expect_backlog(AUTH_TYPE_SLURM, "tokens", "keeps up with tokens again");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_backlog_under_munge_is_put_down_to_munged),
        cmocka_unit_test(test_a_backlog_of_tokens_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
