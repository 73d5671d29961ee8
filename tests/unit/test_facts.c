/* The fold of a step's records. */
#include "tests/unit/support/stories.h"

#define ADD(facts, ...) facts_add(facts, &(struct record)__VA_ARGS__)

static void a_replay_gives_the_same_facts_and_a_second_changes_nothing(UNUSED void **state)
{
    for (const struct story *story = stories; story->name; story++) {
        AUTO_FACTS struct facts told = { 0 }, copy = { 0 };
        story_tell_all(story, &told);
        for (int round = 0; round < 2; round++) {
            facts_add_all(&copy, &told);
            assert_int_equal(copy.log_size, told.log_size);
            assert_memory_equal(copy.log, told.log, told.log_size);
        }
    }
}

static void the_first_word_stands(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    story_tell_all(&stories[1], &facts);
    assert_false(ADD(&facts, ACCEPTED(9)));
    assert_false(ADD(&facts, ENDED(0, 0)));
    assert_false(ADD(&facts, LOST(0)));
    assert_false(ADD(&facts, { .type = RECORD_RESULT, .result = { VERDICT_COMPLETED } }));
    assert_int_equal(facts.result.status, EXIT(134));
}

static void a_later_stop_only_adds_force_or_aborts(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    assert_true(ADD(&facts, ACCEPTED(1)));
    assert_true(ADD(&facts, STOPPED(STOP_TIME_LIMIT, FORCE_TERM)));
    assert_false(ADD(&facts, STOPPED(STOP_CANCEL, FORCE_TERM)));
    assert_true(ADD(&facts, STOPPED(STOP_CANCEL, FORCE_KILL)));
    assert_int_equal(facts.stop.reason, STOP_TIME_LIMIT);
    assert_true(ADD(&facts, STOPPED(STOP_ABORT, FORCE_TERM)));
    assert_int_equal(facts.stop.reason, STOP_ABORT);
    assert_int_equal(facts.stop.force, FORCE_KILL);
}

static void records_out_of_bounds_are_passed_over(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    assert_false(ADD(&facts, STARTED(0)));
    assert_false(ADD(&facts, ACCEPTED(MAX_TASKS_PER_STEP + 1)));
    assert_true(ADD(&facts, ACCEPTED(1)));
    assert_false(ADD(&facts, STARTED(1)));
    assert_false(ADD(&facts, ENDED(1, 0)));
    assert_false(ADD(&facts, INCIDENT(INCIDENT_KIND_END, 1)));
    assert_false(ADD(&facts, { .type = RECORD_TYPE_END }));
    for (uint32_t i = 0; i <= MAX_VICTIMS; i++)
        assert_int_equal(ADD(&facts, VICTIM(i, OOM_CAUSE_JOB)), i < MAX_VICTIMS);
}

static bool has_exit_0_of_every_task(const struct facts *facts)
{
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        if (facts->tasks[i].end.source <= SOURCE_LOST || facts->tasks[i].end.status)
            return false;
    return facts->accepted_us;
}

static void no_mixture_of_records_invents_a_success(UNUSED void **state)
{
    size_t count = 0, successes = 0;
    while (stories[count].name)
        count++;
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        AUTO_FACTS struct facts facts = { 0 }, replayed = { 0 };
        for (int i = 0; i < 12; i++) {
            struct record record = stories[rand_r(&seed) % count].records[rand_r(&seed) % 5];
            facts_add(&facts, &record);
        }
        facts_add_all(&replayed, &facts);
        assert_int_equal(replayed.log_size, facts.log_size);
        assert_int_equal(story_result(&replayed).verdict, story_result(&facts).verdict);
        if (story_result(&facts).verdict != VERDICT_COMPLETED)
            continue;
        successes++;
        assert_true(has_exit_0_of_every_task(&facts));
    }
    assert_true(successes > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_gives_the_same_facts_and_a_second_changes_nothing),
        cmocka_unit_test(the_first_word_stands),
        cmocka_unit_test(a_later_stop_only_adds_force_or_aborts),
        cmocka_unit_test(records_out_of_bounds_are_passed_over),
        cmocka_unit_test(no_mixture_of_records_invents_a_success),
    };
    return cmocka_run_group_tests_name("facts", tests, NULL, NULL);
}
