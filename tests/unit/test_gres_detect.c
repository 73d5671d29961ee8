/* The merge of gres.conf with detected GPUs, and their shares. Memory devices stand in for GPUs. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"
#include "common/text.h"

#include <string.h>

static const char *const FILES[] = { "/dev/zero", "/dev/null", "/dev/full", "/dev/random" };
static struct gpu_card cards[COUNT_OF(FILES)];
static size_t card_count, searches;

static struct gpu_cards find(enum gpu_method method, UNUSED const char *node)
{
    searches++;
    return (struct gpu_cards){ method, xmemdup(cards, sizeof cards), card_count };
}

/* In the library's order, which is not that of the files. */
static void have_cards(const char *const *types)
{
    static const char *const links[] = { "-1,2,0,0", "2,-1,0,0", "0,0,-1,0", "0,0,0,-1" };
    for (card_count = 0; types[card_count]; card_count++) {
        struct gpu_card *card = &cards[card_count];
        *card = (struct gpu_card){ .near_cpus = cpu_mask_of(card_count < 2 ? "0-3" : "4-7") };
        snprintf(card->id, sizeof card->id, "GPU-%zu", card_count);
        text_copy(card->type, sizeof card->type, types[card_count]);
        text_copy(card->files, sizeof card->files, FILES[card_count]);
        text_copy(card->links, sizeof card->links, links[card_count]);
    }
}

#define HAVE(...) have_cards((const char *[]){ __VA_ARGS__, NULL })

static const struct conf *load(const char *gres, const char *lines)
{
    AUTO_FREE char *text = xasprintf(SITE_HEAD "GresTypes=gpu,shard,mps\nNodeName=n1 Sockets=2 "
                                               "CoresPerSocket=4 ThreadsPerCore=1 Gres=%s\n",
                                     gres);
    AUTO_FREE char *gres_conf = xasprintf("AutoDetect=nvml\n%s", lines);
    site_write("slurm.conf", text);
    site_write("gres.conf", gres_conf);
    return site_load("n1");
}

/* Each record of the kind, as "type:count@file". */
static const struct conf *expect_records(const char *name, const char *gres, const char *lines,
                                         const char *want)
{
    const struct conf *conf = load(gres, lines);
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (uint32_t i = 0; i < conf->gres.records.count; i++) {
        const struct node_gres *record = &conf->gres.records.items[i];
        if (strcmp(record->name, name) == 0)
            fprintf(out, "%s:%ju@%s ", record->type ?: "", (uintmax_t)record->count,
                    conf->gres.record_files.items[i] + strlen("/dev/"));
    }
    fclose(out);
    assert_string_equal(text, want);
    return conf;
}

static void expect_reason(const struct conf *conf, const char *value, const char *text)
{
    assert_true(conf->finding_count > 0);
    assert_string_equal(conf->findings[0].value, value);
    if (!strstr(conf->findings[0].reason, text))
        fail_msg("'%s' lacks '%s'", conf->findings[0].reason, text);
}

static void detection_fills_only_what_is_configured(UNUSED void **state)
{
    HAVE("tesla_k20m", "tesla_k20m", "tesla_k20", "tesla_k20");
    expect_records("gpu", "gpu:4", "", ":1@zero :1@null :1@full :1@random ");
    expect_records("gpu", "gpu:2", "", ":1@null :1@full ");
    expect_records("gpu", "gpu:K20:2,gpu:k20m:2", "",
                   "k20m:1@zero k20m:1@null K20:1@full K20:1@random ");
    expect_records("gpu", "gpu:k20m:1,gpu:1", "", "k20m:1@null tesla_k20:1@full ");
    const struct conf *conf = expect_records("gpu", "gpu:2", "Name=gpu File=/dev/urandom,/dev/full",
                                             ":1@full :1@urandom ");
    assert_int_equal(conf->finding_count, 0);
    assert_string_equal(conf->gres.records.items[0].cores, "4-7");
    assert_int_equal(conf->gres.records.items[0].flags,
                     GRES_HAS_FILE | GRES_ENV_NVML | GRES_DETECTED);
    conf = load("gpu:2", "Name=gpu Flags=opencl_env,env_uuid");
    assert_int_equal(conf->gres.records.items[1].flags,
                     GRES_HAS_FILE | GRES_ENV_OPENCL | GRES_ENV_UUID | GRES_DETECTED);
}

static void a_contradiction_gives_both_values(UNUSED void **state)
{
    HAVE("a100", "a100");
    const struct conf *conf = expect_records(
        "gpu", "gpu:2", "Name=gpu File=/dev/zero Cores=4-7\nName=gpu File=/dev/null Cores=0,1-3",
        ":1@null ");
    expect_reason(conf, "4-7", "AutoDetect finds Cores=0-3 for /dev/zero");
    assert_true(conf->gres.lacks_gpus);
    expect_reason(expect_records("gpu", "gpu", "Name=gpu File=/dev/zero Links=-1,1,0,0", ""),
                  "-1,1,0,0", "Links=-1,2,0,0");
    expect_reason(
        expect_records("gpu", "gpu:v100:1", "Name=gpu Type=v100 File=/dev/zero", "v100:1@zero "),
        "v100", "Type=a100");
    expect_reason(expect_records("gpu", "gpu:h100:2", "", ""), "gpu:h100:2", "finds gpu:a100:2");
    expect_reason(load("gpu:1G", ""), "gpu:1G", "finds gpu:a100:2");
}

static void a_node_without_gpus_looks_for_none(UNUSED void **state)
{
    searches = 0;
    load("gpu:0", "");
    load("gpu", "NodeName=n1 AutoDetect=off");
    assert_int_equal(searches, 0);
    load("gpu", "");
    assert_int_equal(searches, 1);
}

static void every_gpu_has_a_record_of_its_shares(UNUSED void **state)
{
    HAVE("a100", "a100", "t4");
    const struct conf *conf =
        expect_records("shard", "gpu:3,shard:8", "", ":2@zero :3@null :3@full ");
    assert_int_equal(conf->gres.records.items[3].flags & (GRES_SHARED | GRES_ONE_SHARING),
                     GRES_SHARED);
    expect_records("shard", "gpu:a100:2,gpu:t4:1,shard:t4:2,shard:a100:8", "",
                   "a100:4@zero a100:4@null t4:2@full ");
    conf = expect_records("mps", "gpu:3,mps:200", "Name=mps Count=200 File=/dev/full,/dev/zero",
                          ":100@zero :0@null :100@full ");
    assert_true(conf->gres.records.items[3].flags & GRES_ONE_SHARING);
    assert_int_equal(conf->gres.kinds[0].units[2].mps_shares, 100);
    expect_reason(load("gpu:3,mps:9", "Name=mps Count=9 File=/dev/urandom"), "/dev/urandom",
                  "none of the node's GPUs");
    expect_reason(load("shard:4", ""), "shard:4", "drained");
}

static void no_card_is_given_out_twice(UNUSED void **state)
{
    static const char *const types[] = { "k20", "k20m", "a100", "a10" };
    unsigned seed = 19;
    for (int round = 0; round < 200; round++) {
#define ANY types[rand_r(&seed) % COUNT_OF(types)]
        HAVE(ANY, ANY, ANY, ANY);
        AUTO_FREE char *gres = xasprintf("gpu:%s:%d,gpu:%s:%d,shard:%d", ANY, rand_r(&seed) % 4,
                                         ANY, rand_r(&seed) % 4, 1 + rand_r(&seed) % 50);
        const struct conf_gres *merged = &load(gres, "")->gres;
        const struct gres_kind *gpu = &merged->kinds[0];
        uint64_t shares = 0;
        assert_int_equal(merged->records.count, 2 * gpu->unit_count);
        for (size_t i = 0; i < gpu->unit_count; i++) {
            assert_true(!i || gpu->units[i - 1].card < gpu->units[i].card);
            assert_non_null(strstr(gpu->units[i].card->type, merged->records.items[i].type));
            shares += merged->records.items[gpu->unit_count + i].count;
        }
        assert_int_equal(shares, gpu->unit_count ? strtoul(strrchr(gres, ':') + 1, NULL, 10) : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(detection_fills_only_what_is_configured),
        SITE_TEST(a_contradiction_gives_both_values),
        SITE_TEST(a_node_without_gpus_looks_for_none),
        SITE_TEST(every_gpu_has_a_record_of_its_shares),
        SITE_TEST(no_card_is_given_out_twice),
    };
    setenv("HWLOC_SYNTHETIC", "package:2 core:4 pu:1", 1);
    gpu_finder = find;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
