/* The parts of the MPI servers that read bytes or work out trees. */
#include "common/alloc.h"
#include "slurmd/mpi/plan.h"
#include "stepd/hooks/hook.h"
#include "stepd/mpi/pmi.h"
#include "tests/unit/support/wire.h"

#include <string.h>

#define AUTO_REQUEST __attribute__((cleanup(free_request)))

static void free_request(struct pmi_request *request)
{
    free(request->text);
}

/* From a copy of exactly that size, so that reading past it is caught. */
static ssize_t parse(const char *text, size_t size, int version, struct pmi_request *request)
{
    AUTO_FREE uint8_t *copy = xmemdup(text, MAX(size, 1));
    return pmi_request_parse((struct bytes){ copy, size }, version, request);
}

static const struct example {
    int version;
    const char *text, *name, *value;
} examples[] = {
    { 1, "cmd=put kvsname=1.0  key=a value=b=c\n", "value", "b=c" },
    { 1, "mcmd=spawn\nexecname=two words\ntotspawns=1\nendcmd\n", "execname", "two words" },
    { 2, "29    cmd=kvs-put;key=a;value=b;;c;", "value", "b;;c" },
    { 2, "    25cmd=kvs-put;value=;key=a;", "key", "a" },
};

static void a_request_is_taken_whole_or_not_at_all(UNUSED void **state)
{
    for (const struct example *example = examples; example < examples + COUNT_OF(examples);
         example++) {
        AUTO_REQUEST struct pmi_request request = { 0 };
        AUTO_FREE char *twice = xasprintf("%s%s", example->text, example->text);
        size_t size = strlen(example->text);
        for (size_t cut = 0; cut < size; cut++)
            assert_int_equal(parse(twice, cut, example->version, &request), 0);
        assert_int_equal(parse(twice, 2 * size, example->version, &request), size);
        assert_string_equal(pmi_field(&request, example->name), example->value);
        assert_string_equal(pmi_field(&request, "absent"), "");
    }
}

static void a_bad_length_is_refused_at_once(UNUSED void **state)
{
    const char *const lengths[] = { "0     ", "-1    ", "65537 ", "12x   ", "cmd=in" };
    struct pmi_request request;
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        assert_int_equal(parse(lengths[i], PMI_LENGTH_DIGITS, 2, &request), -1);
}

static void damaged_requests_stay_within_their_bytes(UNUSED void **state)
{
    static const char spice[] = ";= \n9m";
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        const struct example *example = &examples[round % COUNT_OF(examples)];
        AUTO_FREE char *text = xstrdup(example->text);
        size_t size = strlen(text);
        for (int i = 0; i < 4; i++)
            text[rand_r(&seed) % size] = spice[rand_r(&seed) % sizeof spice];
        AUTO_REQUEST struct pmi_request request = { 0 };
        assert_in_range(parse(text, size, example->version, &request) + 1, 0, size + 1);
        for (size_t i = 0; i < request.count; i++)
            assert_true(strlen(request.fields[i].name) + strlen(request.fields[i].value) < size);
    }
}

static void a_message_cut_short_is_broken(UNUSED void **state)
{
    static const char bytes[] = "\0\7"
                                "\1\2\3\4"
                                "\0\0\0\0"
                                "\0\0\0\3ab";
    AUTO_BUF struct buf message = { 0 };
    put_u16(&message, 7);
    put_u32(&message, 0x01020304);
    put_string(&message, NULL);
    put_string(&message, "ab");
    assert_bytes_equal(buf_bytes(&message), (struct bytes){ (uint8_t *)bytes, sizeof bytes });
    for (size_t size = 1; size <= sizeof bytes; size++) {
        AUTO_FREE uint8_t *copy = xmemdup(bytes, size);
        struct reading in = { { copy, size } };
        assert_int_equal(get_u16(&in), size < 2 ? 0 : 7);
        assert_int_equal(get_u32(&in), size < 6 ? 0 : 0x01020304);
        assert_null(get_string(&in));
        assert_string_equal(get_string(&in) ?: "none", size < sizeof bytes ? "none" : "ab");
        assert_int_equal(in.broken, size < sizeof bytes);
    }
    struct reading unended = { { (const uint8_t *)"\0\0\0\2ab", 6 } };
    assert_null(get_string(&unended));
}

static void a_full_table_refuses_more_but_takes_replacements(UNUSED void **state)
{
    static struct pmi_table table;
    AUTO_FREE char *value = memset(xcalloc(MIB + 1, 1), 'x', MIB);
    char key[16] = "0";
    int count = 0;
    while (count < 200 && pmi_table_put(&table, key, value))
        snprintf(key, sizeof key, "%d", ++count);
    assert_int_equal(count, 127);
    assert_null(pmi_table_get(&table, key));
    assert_true(pmi_table_put(&table, "0", "short"));
    assert_string_equal(pmi_table_get(&table, "0"), "short");
    assert_true(pmi_table_put(&table, key, value));
}

/* A fence hangs unless each node waits for just the nodes that report through it. */
static void each_node_expects_what_its_children_cover(UNUSED void **state)
{
    for (uint32_t width = 1; width <= 17; width++) {
        for (uint32_t count = 1; count <= 300; count++) {
            uint32_t covered[301] = { 0 }, children[301] = { 0 }; /* srun is last */
            for (uint32_t node = count; node-- > 0;) {
                struct fence_place place = plan_fence_place(node, count, width);
                uint32_t parent = MIN(place.parent, count);
                assert_int_equal(place.nodes_below, covered[node]);
                covered[parent] += place.nodes_below + 1;
                assert_true(++children[parent] <= width);
            }
            assert_int_equal(covered[count], count);
        }
    }
}

static void a_malformed_identity_is_refused(UNUSED void **state)
{
    const char *const identities[] = {
        "", "1", "1:2", ":2:", "4294967295:2:", "1:4294967295:", "1:2:x", "-1:2:", "1:2:3,,4"
    };
    for (size_t i = 0; i < COUNT_OF(identities); i++) {
        struct err err;
        assert_int_equal(hook_become_user(identities[i], &err), -1);
        assert_int_equal(err.code, EINVAL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_taken_whole_or_not_at_all),
        cmocka_unit_test(a_bad_length_is_refused_at_once),
        cmocka_unit_test(damaged_requests_stay_within_their_bytes),
        cmocka_unit_test(a_message_cut_short_is_broken),
        cmocka_unit_test(a_full_table_refuses_more_but_takes_replacements),
        cmocka_unit_test(each_node_expects_what_its_children_cover),
        cmocka_unit_test(a_malformed_identity_is_refused),
    };
    return cmocka_run_group_tests_name("mpi", tests, NULL, NULL);
}
