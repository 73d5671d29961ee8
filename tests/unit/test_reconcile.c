/* Which run a view, a request or a stored entry is about. */
#include "slurmd/reconcile/driver.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    EPOCH = 5,
    USER = 1000,
    SCRIPT = 77,
    STARTED = 500,
};

#define VIEW(...)                                                                                  \
    {                                                                                              \
        .epoch = EPOCH, .is_read = true, .job = 1, .uid = USER, __VA_ARGS__                        \
    }
#define HERE .is_here = true, .is_script_here = true
#define RUNS_HERE .state = VIEW_RUNNING, HERE
#define COMPLETES_HERE .is_completing = true, HERE

static struct run_state script_run(uint32_t restart)
{
    return (struct run_state){ { 1, restart, 9, USER, SCRIPT, STARTED }, .has_script = true };
}

static void each_view_has_its_relation(UNUSED void **state)
{
    static const struct {
        const char *name;
        uint32_t restart;
        struct view view;
        enum relation relation;
    } rows[] = {
        { "of an older epoch", 0, { .epoch = EPOCH - 1, RUNS_HERE }, NOT_KNOWN },
        { "no job", 0, VIEW(.state = VIEW_NO_JOB), OTHER_JOB },
        { "another user's", 0, { .epoch = EPOCH, .uid = USER + 1, RUNS_HERE }, OTHER_JOB },
        { "another run id", 0, VIEW(RUNS_HERE, .run_id = 8), OTHER_JOB },
        { "a rerun's id, drawn anew", 1, VIEW(RUNS_HERE, .restart = 1, .run_id = 8), RUNNING_HERE },
        { "submitted since", 0, VIEW(RUNS_HERE, .submitted = 501, .started = 502), OTHER_JOB },
        { "a clock set back", 0, VIEW(RUNS_HERE, .submitted = 740, .started = 500), RUNNING_HERE },
        { "a forgotten launch", 0, VIEW(.state = VIEW_PENDING), BEHIND },
        { "a forgotten requeue", 1, VIEW(RUNS_HERE), RUNNING_HERE },
        { "cancelled", 0, VIEW(.state = VIEW_ENDED, COMPLETES_HERE), COMPLETING_HERE },
        { "requeued", 0, VIEW(.state = VIEW_PENDING, .restart = 1, COMPLETES_HERE),
          COMPLETING_HERE },
        { "requeued, then cancelled", 0, VIEW(.state = VIEW_ENDED, .restart = 1, COMPLETES_HERE),
          COMPLETING_HERE },
        { "over", 0, VIEW(.state = VIEW_NODE_FAIL, HERE), ENDED },
        { "waiting to run again", 0, VIEW(.state = VIEW_PENDING, .restart = 1), MOVED_ON },
        { "its next run", 0, VIEW(RUNS_HERE, .restart = 1), MOVED_ON },
        { "its script elsewhere", 0, VIEW(.state = VIEW_RUNNING, .is_here = true), MOVED_ON },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct run_state run = script_run(rows[i].restart);
        enum relation relation = compare(&run, &rows[i].view, EPOCH);
        if (relation != rows[i].relation)
            fail_msg("%s: relation %d", rows[i].name, relation);
    }
}

enum script_state {
    RUNS,
    HAS_RESULT,
    WAS_ABORTED,
};

/* The node has run 1 of the job, and the request arrives at time 10. */
static void each_request_has_its_judgement(UNUSED void **state)
{
    static const struct {
        const char *name;
        enum script_state script;
        enum request_kind kind;
        uint32_t restart, fingerprint;
        struct view view;
        enum judgement judgement;
    } rows[] = {
#define SINCE(...) VIEW(.asked_at = 11, __VA_ARGS__)
        { "a step", RUNS, REQUEST_STEP, 1, 0, { 0 }, JUDGE_OBEY },
        { "the next run", HAS_RESULT, REQUEST_SCRIPT, 2, SCRIPT, { 0 }, JUDGE_OBEY },
        { "a second launch", RUNS, REQUEST_SCRIPT, 1, SCRIPT, { 0 }, JUDGE_ASK },
        { "with an older view", RUNS, REQUEST_SCRIPT, 1, SCRIPT, VIEW(RUNS_HERE, .restart = 1),
          JUDGE_ASK },
        { "of a script that has run", HAS_RESULT, REQUEST_SCRIPT, 1, SCRIPT,
          SINCE(RUNS_HERE, .restart = 1), JUDGE_SKIP },
        { "of one that was aborted", WAS_ABORTED, REQUEST_SCRIPT, 1, SCRIPT,
          SINCE(RUNS_HERE, .restart = 1), JUDGE_OBEY },
        { "of another script", HAS_RESULT, REQUEST_SCRIPT, 0, SCRIPT + 1, SINCE(RUNS_HERE),
          JUDGE_OBEY },
        { "a step after the result", HAS_RESULT, REQUEST_STEP, 1, 0, SINCE(RUNS_HERE, .restart = 1),
          JUDGE_REFUSE },
        { "a step of an ended job", WAS_ABORTED, REQUEST_STEP, 1, 0,
          SINCE(.state = VIEW_ENDED, .restart = 1), JUDGE_REFUSE },
        { "a termination", RUNS, REQUEST_TERMINATION, 1, 0, { 0 }, JUDGE_OBEY },
        { "of the run before", RUNS, REQUEST_TERMINATION, 0, 0, { 0 }, JUDGE_ASK },
        { "that was overtaken", RUNS, REQUEST_TERMINATION, 0, 0, SINCE(RUNS_HERE, .restart = 1),
          JUDGE_REFUSE },
        { "after a forgotten requeue", RUNS, REQUEST_TERMINATION, 0, 0,
          SINCE(.state = VIEW_ENDED, COMPLETES_HERE), JUDGE_OBEY },
        { "an abort", RUNS, REQUEST_ABORT, 1, 0, { 0 }, JUDGE_ASK },
        { "of an unknown job", RUNS, REQUEST_ABORT, NO_RESTART_COUNT, 0,
          SINCE(.state = VIEW_NO_JOB), JUDGE_OBEY },
        { "a file", RUNS, REQUEST_FILE, 0, 0, { 0 }, JUDGE_OBEY },
        { "for an ended run", WAS_ABORTED, REQUEST_FILE, 0, 0, { 0 }, JUDGE_ASK },
        { "of an ended job", WAS_ABORTED, REQUEST_FILE, 0, 0, SINCE(.state = VIEW_ENDED),
          JUDGE_REFUSE },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct report report = { rows[i].script == RUNS ? REPORT_RUNNING : REPORT_BATCH,
                                 .end.step = STEP_BATCH,
                                 .is_unwanted = rows[i].script == WAS_ABORTED };
        struct run run = { script_run(1), &report };
        run.state.is_over = rows[i].script == WAS_ABORTED;
        struct local_job job = { .id = 1, .runs = &run, .view = rows[i].view };
        struct run_request request = { rows[i].kind,
                                       { 1, rows[i].restart, 0, USER, rows[i].fingerprint },
                                       .arrived_at = 10 };
        enum judgement judgement = judge(&job, &request, &(struct world){ .epoch = EPOCH });
        if (judgement != rows[i].judgement)
            fail_msg("row %zu, %s: judgement %d", i, rows[i].name, judgement);
    }
}

static void look(UNUSED struct driver *driver, UNUSED struct local_job *job)
{
}

static void wake(UNUSED struct driver *driver, UNUSED double at)
{
}

/* Or the launches that a controller repeats would be answered one by one, and some too late. */
static void launches_that_wait_together_void_the_views_once(UNUSED void **state)
{
    static const struct driver_owner owner = { .look = look, .wake = wake };
    struct driver driver = { &owner, .world = { .epoch = EPOCH, .now = 12 } };
    struct report result = { REPORT_BATCH, .end.step = STEP_BATCH };
    struct run run = { script_run(1), &result };
    struct local_job jobs[3];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = (struct local_job){ 1, &run, .view = SINCE(RUNS_HERE, .restart = 1) };
        jobs[i].view.epoch = driver.world.epoch;
        struct run_request launch = { REQUEST_SCRIPT, run.state.name, .arrived_at = 10 };
        assert_int_equal(driver_judge(&driver, &jobs[i], &launch), JUDGE_SKIP);
        assert_int_equal(driver.world.epoch, EPOCH + 1);
    }
}

static void store(UNUSED struct driver *driver, UNUSED struct run_entry *entry)
{
}

/* The controller closes the step without this node's part if the node goes down meanwhile. */
static void a_termination_shortens_the_wait_to_repeat_an_oom_kill(UNUSED void **state)
{
    static const struct driver_owner owner = { .look = look, .wake = wake, .store = store };
    struct driver driver = { &owner, .world = { .epoch = EPOCH, .now = 12 } };
    struct report end = { REPORT_STEP_END, .not_before = 21 };
    struct run run = { script_run(1), &end };
    struct local_job job = { 1, &run };
    driver_take_termination(&driver, &job,
                            &(struct run_request){ REQUEST_TERMINATION, run.state.name, 12 });
    assert_true(end.not_before == 14);
}

enum {
    RUN_COUNT = 3,
    STEP_COUNT = 3,
};

/* What a fold should hold, in plain arrays. A run's `ended` is 0 if there is no such run. */
struct summary {
    int64_t ended[RUN_COUNT];
    uint64_t statuses[RUN_COUNT][STEP_COUNT];
};

/* An end if `step` is below STEP_COUNT. A `value` of 0 takes the thing away. */
struct change {
    uint32_t restart, step, value;
};

static void fold(struct local_job *job, struct change change)
{
    run_fold(job, &(struct run_entry){ .has_end = change.step < STEP_COUNT,
                                       .is_gone = !change.value,
                                       .state = { { 1, change.restart }, .ended = change.value },
                                       .end = { change.step, .ranks.status = change.value } });
}

static void assert_holds(const struct local_job *job, const struct summary *expected)
{
    struct summary summary = { 0 };
    for (const struct run *run = job->runs; run; run = run->next) {
        assert_int_equal(summary.ended[run->state.name.restart], 0);
        summary.ended[run->state.name.restart] = run->state.ended;
        for (const struct report *report = run->reports; report; report = report->next) {
            uint64_t *status = &summary.statuses[run->state.name.restart][report->end.step];
            assert_int_equal(*status, 0);
            assert_int_equal(report->delivery, DELIVERY_ACKNOWLEDGED);
            *status = report->end.ranks.status;
        }
    }
    assert_memory_equal(&summary, expected, sizeof summary);
}

static void empty(struct local_job *job)
{
    for (uint32_t restart = 0; restart < RUN_COUNT; restart++)
        fold(job, (struct change){ restart, STEP_COUNT, 0 });
    assert_null(job->runs);
}

static void each_spool_has_its_fold(UNUSED void **state)
{
    enum {
        RUN = STEP_COUNT
    };
    static const struct {
        struct change changes[3];
        struct summary summary;
    } rows[] = {
        { { { 0, RUN, 1 }, { 0, 1, 7 }, { 0, RUN, 2 } }, { { 2 }, { { 0, 7 } } } },
        { { { 0, RUN, 1 }, { 0, 1, 7 }, { 0, 1, 0 } }, { { 1 } } },
        { { { 0, RUN, 1 }, { 0, 1, 7 }, { 0, RUN, 0 } }, { { 0 } } },
        { { { 0, RUN, 1 }, { 1, 1, 7 }, { 2, RUN, 0 } }, { { 1 } } }, /* of no known run */
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct local_job job = { .id = 1 };
        for (size_t n = 0; n < COUNT_OF(rows[i].changes); n++)
            fold(&job, rows[i].changes[n]);
        assert_holds(&job, &rows[i].summary);
        empty(&job);
    }
}

static void the_last_entry_wins_and_a_repeat_changes_nothing(UNUSED void **state)
{
    for (unsigned seed = 1; seed <= 500; seed++) {
        struct local_job job = { .id = 1 };
        struct summary expected = { 0 };
        unsigned dice = seed;
        for (int n = 0; n < 60; n++) {
            uint32_t restart = (uint32_t)rand_r(&dice) % RUN_COUNT;
            uint32_t step = (uint32_t)rand_r(&dice) % (STEP_COUNT + 2);
            uint32_t value = (uint32_t)rand_r(&dice) % 5;
            if (step >= STEP_COUNT && !value)
                memset(expected.statuses[restart], 0, sizeof expected.statuses[restart]);
            if (step >= STEP_COUNT)
                expected.ended[restart] = value;
            else if (expected.ended[restart])
                expected.statuses[restart][step] = value;
            for (int times = 1 + rand_r(&dice) % 2; times; times--) {
                fold(&job, (struct change){ restart, step, value });
                assert_holds(&job, &expected);
            }
        }
        empty(&job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_view_has_its_relation),
        cmocka_unit_test(each_request_has_its_judgement),
        cmocka_unit_test(launches_that_wait_together_void_the_views_once),
        cmocka_unit_test(a_termination_shortens_the_wait_to_repeat_an_oom_kill),
        cmocka_unit_test(each_spool_has_its_fold),
        cmocka_unit_test(the_last_entry_wins_and_a_repeat_changes_nothing),
    };
    return cmocka_run_group_tests_name("reconcile", tests, NULL, NULL);
}
