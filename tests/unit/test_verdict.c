/* From evidence to a verdict. */
#include "common/alloc.h"
#include "stepd/shared/verdict_words.h"
#include "tests/unit/support/stories.h"

static void each_story_has_its_verdict(UNUSED void **state)
{
    for (const struct story *story = stories; story->name; story++) {
        AUTO_FACTS struct facts facts = { 0 };
        story_tell(story->records, &facts);
        struct result result = story_result(&facts);
        if (result.verdict != story->verdict || result.status != story->status)
            fail_msg("%s: %s, with status %d", story->name, verdict_name(result.verdict),
                     result.status);
    }
}

static void nothing_known_is_orphaned(UNUSED void **state)
{
    assert_int_equal(story_result(&(struct facts){ 0 }).verdict, VERDICT_ORPHANED);
}

static void only_a_kill_is_oom(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    story_tell(stories[0].records, &facts);
    struct result reclaimed = verdict_of(&facts, &(struct cgroup_usage){ .step_limit_hits = 9 });
    assert_int_equal(reclaimed.verdict, VERDICT_COMPLETED);
    assert_true(reclaimed.reached_limit);
    struct result killed = verdict_of(&facts, &(struct cgroup_usage){ .oom_kills = 2 });
    assert_int_equal(killed.verdict, VERDICT_OOM);
    assert_int_equal(killed.oom_kills, 2);
    assert_int_equal(killed.status, 0);
}

static void the_node_is_blamed_only_if_no_limit_is(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    story_tell((struct record[]){ ACCEPTED(1), VICTIM(0, OOM_CAUSE_NODE), { 0 } }, &facts);
    assert_int_equal(story_result(&facts).oom_cause, OOM_CAUSE_NODE);
    assert_false(story_result(&facts).reached_limit);
    story_tell((struct record[]){ VICTIM(1, OOM_CAUSE_JOB), { 0 } }, &facts);
    assert_int_equal(story_result(&facts).oom_cause, OOM_CAUSE_JOB);
    assert_true(story_result(&facts).reached_limit);
}

static void a_failed_launch_says_whose_fault_it_is(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    story_tell((struct record[]){ ACCEPTED(1), FAILED_AT(FAULT_USER, STAGE_FILES), { 0 } }, &facts);
    assert_int_equal(story_result(&facts).fault, FAULT_USER);
    assert_true(story_result(&facts).failed_on_files);
}

static void a_victims_name_stays_text(UNUSED void **state)
{
    struct facts facts = { .accepted.job_memory = 64 * MIB };
    AUTO_FREE char *text =
        oom_kill_describe(&facts, &(struct oom_kill){ 0, 311, 63 * MIB, "a\n%s", OOM_CAUSE_JOB });
    assert_string_equal(text, "the kernel killed a\\x0a%s (pid 311, 63 MiB resident): "
                              "the job reached its 64 MiB memory limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_story_has_its_verdict),
        cmocka_unit_test(nothing_known_is_orphaned),
        cmocka_unit_test(only_a_kill_is_oom),
        cmocka_unit_test(the_node_is_blamed_only_if_no_limit_is),
        cmocka_unit_test(a_failed_launch_says_whose_fault_it_is),
        cmocka_unit_test(a_victims_name_stays_text),
    };
    return cmocka_run_group_tests_name("verdict", tests, NULL, NULL);
}
