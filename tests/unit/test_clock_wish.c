/* Frequencies, as sites and users write them. */
#include "tests/unit/support/conf_site.h"

static void gpu_clocks_are_read_word_by_word(UNUSED void **state)
{
    static const char *const bad[] = { "fast", "memory=",      "memory=0",   "-5",
                                       "1e3",  "graphics=low", "99999999999" };
    struct err err;
    struct gpu_clocks clocks = { .memory = 877 };
    assert_int_equal(gpu_clocks_parse(&clocks, "HighM1,,verbose", &err), 0);
    assert_true(clocks.graphics == CLOCK_BELOW_HIGH && clocks.memory == 877 && clocks.verbose);
    assert_int_equal(gpu_clocks_parse(&clocks, "Memory=low,1200", &err), 0);
    assert_true(clocks.graphics == 1200 && clocks.memory == CLOCK_LOW);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(gpu_clocks_parse(&clocks, bad[i], &err), -1);
}

static void a_wish_becomes_one_of_the_choices(UNUSED void **state)
{
    static const uint32_t cases[][3] = {
        /* The wish, and what a CPU and a GPU make of it. */
        { CLOCK_LOW, 10, 10 },
        { CLOCK_MEDIUM, 20, 30 },
        { CLOCK_BELOW_HIGH, 30, 30 },
        { CLOCK_HIGH, 40, 40 },
        { 1, 10, 10 },
        { 20, 20, 20 },
        { 21, 30, 30 },
        { 99, 40, 40 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t choices[] = { 30, 10, 40, 20 }, only = 7;
        assert_int_equal(clock_choose(cases[i][0], choices, 4, false), cases[i][1]);
        assert_int_equal(clock_choose(cases[i][0], choices, 4, true), cases[i][2]);
        assert_int_equal(clock_choose(cases[i][0], &only, 1, true), 7);
    }
}

static void a_default_that_slurm_ignores_is_a_slip(UNUSED void **state)
{
    assert_string_equal(governor_name(site_with("CpuFreqDef=PERF")->cpu_governor), "performance");
    site_expect_slip(site_with("CpuFreqDef=low"), "CpuFreqDef=low: expected a governor");
    site_expect_slip(site_with("GpuFreqDef=quick"), "'quick' is not low");
    uint32_t usual = site_with("")->cpu_governors;
    const struct conf *conf = site_with("CpuFreqGovernors=PowerSave,Turbo");
    site_expect_slip(conf, "'Turbo' is no governor");
    assert_int_equal(conf->cpu_governors, usual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpu_clocks_are_read_word_by_word),
        cmocka_unit_test(a_wish_becomes_one_of_the_choices),
        SITE_TEST(a_default_that_slurm_ignores_is_a_slip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
