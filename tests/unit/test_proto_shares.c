/* A node's share of a credential, and a step's share of the accounts. */
#include "tests/unit/support/wire.h"

#define LIST(type, ...)                                                                            \
    {                                                                                              \
        sizeof((type[]){ __VA_ARGS__ }) / sizeof(type), (type[])                                   \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static struct err err;

static void expect_cores(struct bitmap cores, const char *want)
{
    assert_int_equal(cores.size, strlen(want));
    for (uint32_t core = 0; core < cores.size; core++)
        assert_int_equal(bitmap_test(cores, core), want[core] == 'x');
}

static void cuts_out_a_node(UNUSED void **state)
{
    /* Nodes of 3, 3 and 2 x 4 cores; the step leaves out the first. */
    struct job_cred cred = {
        .job_nodes = "z[1-2],a",
        .step_nodes = "z2,a",
        .sockets = LIST(uint16_t, 1, 2),
        .cores_per_socket = LIST(uint16_t, 3, 4),
        .shape_repeats = LIST(uint32_t, 2, 1),
        .job_cores = { "0x2BF1", .digits = 4, .size = 14 },
        .step_cores = { "0x20e0", .digits = 4, .size = 14 },
        .cpus = { LIST(uint16_t, 1, 2, 6), LIST(uint32_t, 1, 1, 1) },
        .job_memory = { LIST(uint64_t, 100, 600), LIST(uint32_t, 2, 1) },
        .step_memory = { LIST(uint64_t, 0, 300), LIST(uint32_t, 1, 1) },
    };
    struct node_share share;
    assert_ok(cred_node_share(&cred, "z2", &share, &err), err);
    expect_cores(share.job_cores, ".xx");
    expect_cores(share.step_cores, "..x");
    assert_int_equal(share.step_memory_mib, 100);

    assert_ok(cred_node_share(&cred, "a", &share, &err), err);
    assert_int_equal(share.job_rank, 2);
    assert_int_equal(share.step_rank, 1);
    assert_int_equal(share.job_cpus, 6);
    expect_cores(share.job_cores, "xxxx.x.x");
    expect_cores(share.step_cores, "xx.....x");
    assert_int_equal(share.job_memory_mib, 600);
    assert_int_equal(share.step_memory_mib, 300);

    cred.id.step = SLURM_STEP_BATCH;
    assert_ok(cred_node_share(&cred, "a", &share, &err), err);
    assert_int_equal(share.job_memory_mib, 100);

    assert_int_equal(cred_node_share(&cred, "z1", &share, &err), -1);
    assert_int_equal(err.code, ENOENT);
    cred.step_cores.size--;
    assert_int_equal(cred_node_share(&cred, "a", &share, &err), -1);
    assert_contains(err.text, "core bitmaps end");
}

static void merges_figures(UNUSED void **state)
{
    struct acct_figures first = { .user_micros = 700000 }, second = { .user_micros = 800000 };
    acct_add_task(&first, ACCT_RSS_BYTES, 50, 0, 0);
    acct_add_task(&first, ACCT_RSS_BYTES, 10, 0, 1);
    acct_add_task(&second, ACCT_RSS_BYTES, 90, 1, 2);
    acct_merge(&first, &second);

    const struct acct_spread *rss = &first.of[ACCT_RSS_BYTES];
    assert_int_equal(first.user_micros, 1500000);
    assert_true(rss->max == 90 && rss->max_node == 1 && rss->max_task == 2);
    assert_true(rss->min == 10 && rss->min_node == 0 && rss->min_task == 1);
    assert_int_equal(rss->total, 150);
    assert_false(first.of[ACCT_CPU_MILLIS].known);
}

static void follows_the_controllers_order(UNUSED void **state)
{
    struct tres_list tres = LIST(struct tres, { 1001, "license", "x" }, { 6, "fs", "disk" },
                                 { 1002, "gres", "gpu" }, { 2, "mem" }, { 1, "cpu" });
    struct acct_figures figures = { .system_micros = 2500000 };
    acct_add_task(&figures, ACCT_RSS_BYTES, 4096, 3, 7);
    acct_add_task(&figures, ACCT_WRITTEN_BYTES, 512, 3, 7);
    AUTO_ARENA struct acct *acct = acct_from_figures(&figures, &tres);

    uint32_t order[] = { 1, 2, 6, 1002, 1001 };
    uint64_t in[] = { INFINITE64, 4096, INFINITE64, INFINITE64, INFINITE64 };
    assert_memory_equal(acct->tres_ids.items, order, sizeof order);
    assert_memory_equal(acct->in.max.items, in, sizeof in);
    assert_int_equal(acct->in.max_task.items[1], 7);
    assert_int_equal(acct->out.total.items[2], 512);
    assert_true(acct->system_seconds == 2 && acct->system_micros == 500000);
    assert_null(acct_from_figures(&figures, &(struct tres_list){ 0 }));
}

static void carries_stocks_figures(UNUSED void **state)
{
    AUTO_ARENA struct msg_step_stat_reply *stat = fixture_msg("step_stat_reply_tree");
    AUTO_ARENA struct msg_registration_reply *controller = fixture_msg("registration_reply");
    struct acct_figures figures = acct_to_figures(stat->acct, &stat->acct->tres);
    assert_in_range(figures.of[ACCT_RSS_BYTES].max, 4 * KIB, 32 * MIB);

    AUTO_ARENA struct acct *ours = acct_from_figures(&figures, &controller->tres);
    const struct acct *stocks = stat->acct;
    assert_int_equal(ours->tres_ids.count, stocks->tres_ids.count);
    assert_memory_equal(ours->tres_ids.items, stocks->tres_ids.items, 8 * sizeof(uint32_t));
    assert_memory_equal(ours->in.total.items, stocks->in.total.items, 2 * sizeof(uint64_t));
    assert_memory_equal(ours->in.max_task.items, stocks->in.max_task.items, 2 * sizeof(uint64_t));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuts_out_a_node),
        cmocka_unit_test(merges_figures),
        cmocka_unit_test(follows_the_controllers_order),
        cmocka_unit_test(carries_stocks_figures),
    };
    return cmocka_run_group_tests_name("proto_shares", tests, NULL, NULL);
}
