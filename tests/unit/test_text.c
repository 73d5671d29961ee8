/* Text for people, and numbers from text. */
#include "common/alloc.h"
#include "common/text.h"

#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include <cmocka.h>

static void escapes_only_what_could_do_harm(UNUSED void **state)
{
    static const char *const pairs[][2] = {
        { "plain %s \"text\"", "plain %s \"text\"" },
        { "naïve 日本 🐑", "naïve 日本 🐑" },
        { "\n\x1b[2J\x7f", "\\x0a\\x1b[2J\\x7f" },
        { "\xc2\x9b", "\\xc2\\x9b" },                   /* a C1 control */
        { "\xe2\x80\xae", "\\xe2\\x80\\xae" },          /* right-to-left override */
        { "\xc0\xaf", "\\xc0\\xaf" },                   /* overlong */
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },          /* a surrogate */
        { "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* past Unicode */
        { "x\xe6\x97", "x\\xe6\\x97" },                 /* cut short */
    };
    char out[64];
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(text_escape(out, sizeof out, pairs[i][0]), pairs[i][1]);
}

static void any_bytes_become_whole_characters_that_fit(UNUSED void **state)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[12] = { 0 };
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)rand_r(&seed);
        size_t size = 1 + rand_r(&seed) % 48;
        AUTO_FREE char *out = xmalloc(size);
        wchar_t wide[48];
        size_t count = mbstowcs(wide, text_escape(out, size, text), COUNT_OF(wide));
        assert_true(count < size);
        for (size_t i = 0; i < count; i++)
            assert_false(iswcntrl(wide[i]));
    }
}

static void sizes_read_well(UNUSED void **state)
{
    assert_string_equal(text_size(0).text, "0 B");
    assert_string_equal(text_size(64 * MIB).text, "64 MiB");
    assert_string_equal(text_size(1536 * MIB).text, "1.5 GiB");
    assert_string_equal(text_size(UINT64_MAX).text, "16 EiB");
}

static void a_number_is_digits_within_its_limit(UNUSED void **state)
{
    static const char *const refused[] = { "", "-1", "+1", " 1", "1 ", "0x1", "101" };
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(text_to_number(refused[i], 100, &number));
    assert_false(text_to_number("18446744073709551616", UINT64_MAX, &number));
    assert_true(text_to_number("0100", 100, &number));
    assert_int_equal(number, 100);
}

static void a_size_is_a_number_and_a_unit(UNUSED void **state)
{
    static const char *const refused[] = { "",     "M",    "5",  "-1M",  " 1M",    "1 M",
                                           "1e3M", "0x1M", "1B", "1MBs", "1.2.3M", "8388608T" };
    static const struct {
        const char *text;
        uint64_t bare_unit, bytes;
    } accepted[] = { { "0", 0, 0 },
                     { "5", MIB, 5 * MIB },
                     { "64k", MIB, 64 * KIB },
                     { "1.5GB", 0, 1536 * MIB },
                     { "2tib", 0, 2048 * GIB } };
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(text_to_size(refused[i], 0, &bytes));
    for (size_t i = 0; i < COUNT_OF(accepted); i++) {
        assert_true(text_to_size(accepted[i].text, accepted[i].bare_unit, &bytes));
        assert_int_equal(bytes, accepted[i].bytes);
    }
}

static void a_time_unit_is_the_start_of_its_name(UNUSED void **state)
{
    static const struct {
        const char *text;
        unsigned seconds;
    } units[] = { { "s", 1 },        { "secs", 1 },   { "m", 60 },     { "Min", 60 },
                  { "HOURS", 3600 }, { "d", 86400 },  { "w", 604800 }, { "", 0 },
                  { "ms", 0 },       { "months", 0 }, { "dayss", 0 },  { ":30", 0 } };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        assert_int_equal(text_time_unit(units[i].text), units[i].seconds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_only_what_could_do_harm),
        cmocka_unit_test(any_bytes_become_whole_characters_that_fit),
        cmocka_unit_test(sizes_read_well),
        cmocka_unit_test(a_number_is_digits_within_its_limit),
        cmocka_unit_test(a_size_is_a_number_and_a_unit),
        cmocka_unit_test(a_time_unit_is_the_start_of_its_name),
    };
    return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
