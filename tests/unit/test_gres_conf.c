/* gres.conf, and its merge with Gres= and GresTypes. The memory devices stand in for GPUs. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"
#include "slurmd/conf/gres_load.h"

#include <string.h>

static void write_site(const char *gres, const char *gres_conf)
{
    AUTO_FREE char *text = xasprintf(SITE_HEAD "GresTypes=gpu,disk,shard\n"
                                               "NodeName=n1 CPUs=8 Gres=%s\n",
                                     gres);
    site_write("slurm.conf", text);
    site_write("gres.conf", gres_conf);
}

/* What would be registered, then each unit's first file. */
static void expect_merge(const char *gres, const char *gres_conf, const char *want)
{
    write_site(gres, gres_conf);
    struct conf_gres merged = site_load("n1")->gres;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (uint32_t i = 0; i < merged.records.count; i++) {
        const struct node_gres *record = &merged.records.items[i];
        fprintf(out, "%s:%s:%ju/%x/%s ", record->name, record->type ?: "", (uintmax_t)record->count,
                record->flags, record->cores ?: "");
    }
    for (size_t i = 0; i < merged.kinds[0].unit_count; i++)
        fprintf(out, "%s ", merged.kinds[0].units[i].path);
    fclose(out);
    assert_string_equal(text, want);
}

static void slurm_conf_decides_order_type_and_count(UNUSED void **state)
{
    const char *two_types = "Name=gpu Type=a File=/dev/null,/dev/zero Cores=[0-3]\n"
                            "Name=gpu Type=b File=/dev/full Cores=4,6-7\n";
    expect_merge("gpu:b:1,gpu:a,gpu:a:1(S:0,1)", two_types,
                 "gpu:b:1/9e6/4,6-7 gpu:a:2/9e6/[0-3] /dev/full /dev/null /dev/zero ");
    expect_merge("gpu", two_types, "gpu::1/9e2/[0-3] /dev/null ");
    expect_merge("gpu:2", "NodeName=n[1-9] Name=gpu File=/dev/zero\nName=gpu File=/dev/null\n",
                 "gpu::1/9e2/ gpu::1/9e2/ /dev/null /dev/zero ");
    expect_merge("gpu", "Name=gpu MultipleFiles=/dev/zero,/dev/null Flags=amd_gpu_env",
                 "gpu::1/43/ /dev/zero ");
}

static void counts_need_no_file_but_gpus_do(UNUSED void **state)
{
    expect_merge("disk:ssd:no_consume:2G,gpu:2", "", "disk:ssd:2147483648/c/ ");
    expect_merge("disk:3kb", "Name=disk Count=1KiB", "disk::1024/0/ disk::1976/8/ ");
    expect_merge("gpu:2", "Name=gpu Count=2", "");
}

static void typed_reads_as_clean(UNUSED void **state)
{
    expect_merge("\"gpu:a:2\"",
                 BYTE_ORDER_MARK "# GPUs\r\n\r\nautodetect=OFF\r\n"
                                 "NodeName=other Name=gpu File=/dev/absent\r\n"
                                 "\tnodename = n1\tNAME=GPU \\\r\n type=\"a\" count=2 cpus=0-1 "
                                 "files=/dev/null,/dev/zero flags=NVIDIA_GPU_ENV # both\r\n",
                 "gpu:a:2/26/0-1 /dev/null /dev/zero ");
    assert_int_equal(site_load("n1")->finding_count, 0);
}

static void bad_lines_are_named(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "Name=disk Count=N", "Count=N: 'N' is not a count" },
        { "Name=disk Count=-1", "Count=-1: '-1' is not a count" },
        { "Name=disk Count=4X", "Count=4X: '4X' is not a count" },
        { "Name=disk Count=99999P", "Count=99999P: the count 99999P is too large" },
        { "Name=gpu File=/dev/zero Count=2", "Count=2, but its files make 1" },
        { "Name=gpu File=/dev/gpu[0-", "File=/dev/gpu[0-: " },
        { "Name=gpu File=/dev/gpu[3-1]", "File=/dev/gpu[3-1]: " },
        { "Name=gpu File=/dev/gpu[0-9999]", "File=/dev/gpu[0-9999]: more than 1024 files" },
        { "Name=gpu File=zero", "File=zero: zero is not an absolute path" },
        { "Name=gpu File=/dev/absent", "File=/dev/absent: /dev/absent: No such file" },
        { "Name=gpu File=/dev/null", "/dev/null is named twice" },
        { "Name=gpu File=/dev/zero MultipleFiles=/dev/full", "File and MultipleFiles exclude" },
        { "Name=gpu File=/dev/zero Flags=amd_gpu_env", "Flags=amd_gpu_env differs from line 1" },
        { "Name=gpu Flags=no_gpu_env,opencl_env", "Flags=no_gpu_env,opencl_env: no_gpu_env" },
        { "Name=gpu File=/dev/zero Type=a", "only one of this line and line 1 gives gpu a Type" },
        { "Name=gpu Count=1", "only one of this line and line 1 gives gpu a File" },
        { "Name=gpu Flie=/dev/zero", "unknown key Flie" },
        { "File=/dev/zero", "the line has neither Name nor NodeName" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = xasprintf("Name=gpu File=/dev/null\n%s\n", cases[i][0]);
        AUTO_FREE char *message = xasprintf("gres.conf:2: %s", cases[i][1]);
        write_site("gpu:2", text);
        site_expect_error(message);
    }
}

static void counts_that_overflow_are_named(UNUSED void **state)
{
    write_site("disk:8000P,disk:8000P", "");
    site_expect_error("slurm.conf:4: Gres=disk:8000P,disk:8000P: the counts are too large");
}

static void slips_in_entries(UNUSED void **state)
{
    expect_merge("disk:", "", "disk::1/8/ ");
    expect_merge("disk::2", "", "disk::2/8/ ");
    expect_merge("disk:2(S:0", "", "disk::2/8/ ");
    expect_merge("disk:3090:2", "", "disk:3090:2/c/ ");
    expect_merge(":2,disk", "", "disk::1/8/ ");
    site_expect_slip(site_load("n1"), "slurm.conf:4: Gres=:2: it has no name");
    expect_merge("disk:a:b:2", "", "disk:a:2/c/ disk:b:2/c/ ");
    site_expect_slip(site_load("n1"), "Gres=disk:a:b:2: it is read as several types");
    expect_merge("disk:a:3,disk:2080ti,disk:b:4", "", "disk:a:3/c/ ");
    site_expect_slip(site_load("n1"), "Gres=disk:2080ti: it ends in no count");
}

static void slips_in_lines(UNUSED void **state)
{
    static const char *const cases[][3] = {
        /* What follows the GPU's file; the slip; and the cores near it. */
        { "Cores=[0],[2-3] Links=0,,-1", NULL, "0,2-3" },
        { "Cores=2-3,", ":1: Cores=2-3,: it is read as '0,2-3'", "0,2-3" },
        { "Cores=0-8", ":1: Cores=0-8: expected numbers from 0 to 7", "all" },
        { "Links=0,1", ":1: Links=0,1: expected exactly one -1", "all" },
        { "Links=-1,x", ":1: Links=-1,x: 'x' is not a number", "all" },
        { "AutoDetect=nvml", ":1: AutoDetect=nvml: the line does not start with", "all" },
        { "\nNodeName=n1", ":2: NodeName=n1: the line has no Name", "all" },
        { "\nNodeName=n[2-1] Name=gpu", ":2: NodeName=n[2-1]: ", "all" },
        { "\nName=fpga File=/dev/absent", ":2: Name=fpga: GresTypes lacks", "all" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = xasprintf("Name=gpu File=/dev/null %s\n", cases[i][0]);
        write_site("gpu", text);
        const struct conf *conf = site_load("n1");
        if (cases[i][1])
            site_expect_slip(conf, cases[i][1]);
        assert_int_equal(conf->slip_count + conf->finding_count, cases[i][1] != NULL);
        assert_int_equal(conf->gres.records.items[0].links != NULL, !cases[i][1]);
        assert_string_equal(conf->gres.kinds[0].units[0].cores ?: "all", cases[i][2]);
    }
    write_site("disk:2", "Name=disk File=/dev/null,/dev/null");
    site_expect_slip(site_load("n1"), "/dev/null is named twice");
}

static void expect_finding(const char *gres, const char *gres_conf, const char *value, bool fatal)
{
    write_site(gres, gres_conf);
    const struct conf *conf = site_load("n1");
    assert_int_equal(conf->finding_count, 1);
    assert_string_equal(conf->findings[0].value, value);
    assert_int_equal(conf->findings[0].fatal, fatal);
}

static void findings(UNUSED void **state)
{
    expect_finding("gpu", "AutoDetect=nrt\nName=gpu File=/dev/null", "nrt", false);
    expect_finding("gpu", "NodeName=n1 AutoDetect=oneapi Name=gpu File=/dev/null\nAutoDetect=off",
                   "oneapi", false);
    expect_finding("gpu", "Name=gpu File=/dev/null Flags=Fast", "Fast", false);
    expect_finding("gpu:2", "Name=gpu File=/dev/null", "gpu:2", false);
    expect_finding("gpu", "NodeName=n1 Name=gpu File=/dev/null,/dev/zero", "gpu", false);
    expect_finding("gpu", "Name=gpu File=/dev", "/dev", false);
    expect_finding("fpga:1", "", "fpga", false);

    write_site("disk", "AutoDetect=nrt\nNodeName=n1 AutoDetect=off");
    assert_int_equal(site_load("n1")->finding_count, 0);
}

/* The sanitizers watch, and whatever is refused has a place. */
static void damaged_files_are_read_or_refused(UNUSED void **state)
{
    static const char CLEAN[] = "NodeName=n[1-2] Name=gpu Type=a File=/dev/null,/dev/zero Count=2 "
                                "Cores=0-3,5 Links=-1,2 Flags=amd_gpu_env\nName=disk Count=4G\n";
    static const char NOISE[] = "[]-,=:\" \n#\\09/Nk";
    unsigned seed = 1, refused = 0, rounds = 400;
    for (unsigned round = 0; round < rounds; round++) {
        AUTO_FREE char *text = xstrdup(CLEAN);
        for (unsigned edits = 1 + round % 3; edits; edits--)
            text[rand_r(&seed) % strlen(CLEAN)] = NOISE[rand_r(&seed) % strlen(NOISE)];
        write_site("gpu:a:2,disk:4G", text);
        struct err err;
        if (site_try("n1", &err))
            continue;
        assert_non_null(strstr(err.text, "gres.conf:"));
        refused++;
    }
    assert_in_range(refused, 1, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(slurm_conf_decides_order_type_and_count),
        SITE_TEST(counts_need_no_file_but_gpus_do),
        SITE_TEST(typed_reads_as_clean),
        SITE_TEST(bad_lines_are_named),
        SITE_TEST(counts_that_overflow_are_named),
        SITE_TEST(slips_in_entries),
        SITE_TEST(slips_in_lines),
        SITE_TEST(findings),
        SITE_TEST(damaged_files_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
