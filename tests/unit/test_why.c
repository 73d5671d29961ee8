/* What `drover why` is asked, and the account that it gives. */
#include "slurmd/diag/account.h"
#include "slurmd/diag/query.h"
#include "slurmd/diag/wording.h"
#include "stepd/shared/verdict_words.h"
#include "tests/unit/support/stories.h"

#include <signal.h>
#include <sys/wait.h>

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void job_ids_are_read_strictly(UNUSED void **state)
{
    static const char *const bad[] = { "",   "x",   "4 2",   "-1",    "42.",   "42_",       ".0",
                                       "_1", "1_x", "1.0.0", "1_2_3", "1.b_2", "4294967296" };
    struct query query;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (query_parse(bad[i], &query))
            fail_msg("\"%s\" was accepted", bad[i]);

    struct accepted task = { { 130, 0, STEP_BATCH }, .array_job = 123, .array_task = 4 };
    static const struct {
        const char *text;
        bool matches;
    } cases[] = { { "130", true },         { "130.batch", true }, { "123_4", true },
                  { "123_4.batch", true }, { "123", false },      { "130.0", false },
                  { "123_5", false },      { "130_4", false } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(query_parse(cases[i].text, &query));
        assert_int_equal(query_matches(&query, &task), cases[i].matches);
    }
}

static void every_story_is_told_with_its_verdict_and_status(UNUSED void **state)
{
    for (const struct story *story = stories; story->name; story++) {
        AUTO_FACTS struct facts facts = { 0 };
        story_tell_all(story, &facts);
        json_auto_t *account = account_of(&facts);
        const json_t *code = json_object_get(account, "exit_code");
        assert_string_equal(text_of(account, "verdict"), verdict_name(story->verdict));
        assert_non_null(text_of(account, "summary"));
        if (story->status != NO_STATUS && WIFEXITED(story->status))
            assert_true(json_is_integer(code) && json_integer_value(code) == story->status >> 8);
        else
            assert_true(json_is_null(code));
    }
}

static void every_incident_has_words(UNUSED void **state)
{
    for (enum incident_kind kind = 1; kind < INCIDENT_KIND_END; kind++)
        assert_string_not_equal(incident_words(kind).name, "unknown");
}

static void advice_names_more_memory_only_where_that_helps(UNUSED void **state)
{
    static const struct {
        struct result result;
        uint64_t job_limit, step_limit;
        const char *advice;
    } cases[] = {
        { { VERDICT_OOM, .oom_cause = OOM_CAUSE_JOB }, 64 * MIB, 64 * MIB, "--mem=128M," },
        { { VERDICT_OOM, .oom_cause = OOM_CAUSE_STEP }, 8 * GIB, GIB, "--mem=2G for the step" },
        { { VERDICT_OOM, .oom_cause = OOM_CAUSE_NODE }, GIB, GIB, "administrator" },
        { { VERDICT_OOM }, GIB, GIB, "never reached" },
        { { VERDICT_OOM, .reached_limit = true }, GIB, GIB, "--mem=2G," },
        { { VERDICT_COMPLETED, .reached_limit = true }, GIB, GIB, "Nothing to fix" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct facts facts = { .accepted = { .id.step = STEP_BATCH,
                                             .job_memory = cases[i].job_limit,
                                             .step_memory = cases[i].step_limit },
                               .result = cases[i].result };
        AUTO_FREE char *advice = wording_advice(&facts);
        if (!strstr(advice, cases[i].advice))
            fail_msg("no \"%s\" in \"%s\"", cases[i].advice, advice);
    }
}

static void a_crash_is_the_first_failure_though_the_stop_is_recorded_first(UNUSED void **state)
{
    static const struct {
        int status;
        bool is_failure;
    } cases[] = { { SIGSEGV, true }, { SIGKILL, false }, { W_EXITCODE(1, 0), false } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FACTS struct facts facts = { 0 };
        struct record records[] = {
            { .type = RECORD_ACCEPTED, .time_us = 1, .accepted = { .task_count = 2 } },
            { .type = RECORD_STOP, .time_us = 2, .stop = { STOP_CANCEL, FORCE_KILL } },
            { .type = RECORD_TASK_ENDED,
              .time_us = 3,
              .task_ended = { 0, SOURCE_SHEPHERD, SIGKILL } },
            { .type = RECORD_TASK_ENDED,
              .time_us = 4,
              .task_ended = { 1, SOURCE_SHEPHERD, cases[i].status } },
        };
        for (size_t n = 0; n < COUNT_OF(records); n++)
            assert_true(facts_add(&facts, &records[n]));
        struct first_failure first = first_failure_of(&facts);
        assert_ptr_equal(first.task, cases[i].is_failure ? &facts.tasks[1] : NULL);
    }
}

static void any_name_is_harmless_json(UNUSED void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct facts facts = { 0 };
        for (size_t i = 0; i + 1 < sizeof facts.accepted.name; i++)
            facts.accepted.name[i] = (char)(1 + rand_r(&seed) % 255);
        json_auto_t *account = account_of(&facts);
        AUTO_FREE char *line = to_json_line(account);
        json_auto_t *parsed = json_loads(line, 0, NULL);
        assert_non_null(text_of(parsed, "name"));
        for (const char *at = text_of(parsed, "name"); *at; at++)
            assert_true((unsigned char)*at >= ' ' && *at != 0x7f);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(job_ids_are_read_strictly),
        cmocka_unit_test(every_story_is_told_with_its_verdict_and_status),
        cmocka_unit_test(every_incident_has_words),
        cmocka_unit_test(advice_names_more_memory_only_where_that_helps),
        cmocka_unit_test(a_crash_is_the_first_failure_though_the_stop_is_recorded_first),
        cmocka_unit_test(any_name_is_harmless_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
