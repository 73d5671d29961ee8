/* Counting and numbering processors, on hwloc's synthetic machines. */
#include "slurmd/conf/hardware.h"

#include "common/alloc.h"
#include "tests/unit/support/conf_site.h"

#include <fnmatch.h>
#include <string.h>

/* Numbered as Linux does on x86: first a thread of every core, then the second threads. */
#define TWO_SOCKETS "pack:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)"

#define LAYOUT(...) (&(struct cpu_layout){ __VA_ARGS__ })
#define EXPECT_LAYOUT(got, ...) assert_memory_equal(&(got), LAYOUT(__VA_ARGS__), sizeof(got))

static struct hardware hardware;

static int clear(UNUSED void **state)
{
    hardware_clear(&hardware);
    return 0;
}

static void detect(const char *machine, const struct conf *conf)
{
    struct err err;
    hardware_clear(&hardware);
    setenv("HWLOC_SYNTHETIC", machine, 1);
    assert_int_equal(hardware_detect(&hardware, conf, &err), 0);
}

/* `picture` has an x for each core that is allocated. */
static void expect_cpus(const char *picture, const char *expected)
{
    bool cores[16];
    for (size_t i = 0; picture[i]; i++)
        cores[i] = picture[i] == 'x';
    AUTO_FREE char *list = hardware_cpu_list(&hardware, cores, strlen(picture));
    assert_string_equal(list, expected);
}

static void counts(UNUSED void **state)
{
    detect(TWO_SOCKETS, NULL);
    EXPECT_LAYOUT(hardware.actual, 8, 1, 2, 2, 2);
    EXPECT_LAYOUT(hardware.registered, 8, 1, 2, 2, 2);
    detect("group:2 pack:2 core:3 pu:1", NULL);
    EXPECT_LAYOUT(hardware.actual, 12, 2, 4, 3, 1);
    detect("core:4 pu:1", NULL);
    EXPECT_LAYOUT(hardware.actual, 4, 1, 1, 4, 1);
}

static void other_things_as_sockets(UNUSED void **state)
{
    const char *machine = "pack:2 group:2 [numa] l3:2 core:2 pu:1";
    detect(machine, &(struct conf){ 0 });
    EXPECT_LAYOUT(hardware.actual, 16, 1, 2, 8, 1);
    detect(machine, &(struct conf){ .numa_node_as_socket = true });
    EXPECT_LAYOUT(hardware.actual, 16, 1, 4, 4, 1);
    detect(machine, &(struct conf){ .l3cache_as_socket = true });
    EXPECT_LAYOUT(hardware.actual, 16, 1, 8, 2, 1);
}

static void what_is_registered(UNUSED void **state)
{
    detect(TWO_SOCKETS, &(struct conf){ .layout = { 2, 1, 1, 2, 1 } });
    EXPECT_LAYOUT(hardware.registered, 2, 1, 1, 2, 1);
    detect(TWO_SOCKETS, &(struct conf){ .layout = { 16, 1, 2, 4, 2 } });
    EXPECT_LAYOUT(hardware.registered, 8, 1, 2, 2, 2);
    detect(TWO_SOCKETS, &(struct conf){ .layout = { 16, 1, 2, 4, 2 }, .config_overrides = true });
    EXPECT_LAYOUT(hardware.registered, 16, 1, 2, 4, 2);
}

static uint32_t sockets_told(struct conf conf, enum dialect release)
{
    detect("pack:2 core:2 pu:1", &conf);
    struct cpu_layout told = hardware_registration(&hardware, &conf, release);
    assert_int_equal(told.sockets * told.cores, 4);
    return told.sockets;
}

static void whose_sockets_are_registered(UNUSED void **state)
{
    struct conf one_socket = { .layout = { 4, 1, 1, 4, 1 } };
    assert_int_equal(sockets_told(one_socket, V22_05), 1);
    assert_int_equal(sockets_told(one_socket, V23_11), 2); /* by its default SelectType */
    one_socket.cores_are_consumable = true;
    assert_int_equal(sockets_told(one_socket, V22_05), 2);
    assert_int_equal(sockets_told(one_socket, V25_05), 2);
    assert_int_equal(sockets_told(one_socket, V25_11), 1);

    struct conf only_cpus = { .layout = { 4, 1, 4, 1, 1 }, .cores_are_consumable = true };
    assert_int_equal(sockets_told(only_cpus, V23_02), 2);
    assert_int_equal(sockets_told(only_cpus, V23_11), 4);
}

static void cores_become_linux_cpus(UNUSED void **state)
{
    detect(TWO_SOCKETS, NULL);
    expect_cpus("x...", "0,4");
    expect_cpus("..xx", "2-3,6-7");
    expect_cpus("xxxx", "0-7");
    expect_cpus("....", "");
    detect("pack:1 core:3 pu:1(indexes=0,2,5)", NULL); /* some CPUs are offline */
    expect_cpus(".xx", "2,5");
}

static void cores_of_a_node_configured_otherwise(UNUSED void **state)
{
    detect(TWO_SOCKETS, &(struct conf){ .layout = { 4, 1, 2, 2, 1 } }); /* without its threads */
    expect_cpus("xx..", "0-1");
    detect(TWO_SOCKETS, &(struct conf){ .layout = { 8, 1, 8, 1, 1 } }); /* CPUs=8 alone */
    expect_cpus("xx......", "0,4");
    expect_cpus("....x...", "2");
    detect("pack:1 core:2 pu:1",
           &(struct conf){ .layout = { 6, 1, 1, 6, 1 }, .config_overrides = true });
    expect_cpus(".....x", "1");
}

static void description(UNUSED void **state)
{
    detect("group:2 pack:2 core:3 pu:2", NULL);
    AUTO_FREE char *text = hardware_describe(&hardware, "");
    const char *pattern = "NodeName=?* CPUs=24 Boards=2 SocketsPerBoard=2 CoresPerSocket=3 "
                          "ThreadsPerCore=2 RealMemory=[1-9]*\nUpTime=*-??:??:??\n";
    assert_int_equal(fnmatch(pattern, text, 0), 0);
}

static void this_machine(UNUSED void **state)
{
    struct err err;
    hardware_clear(&hardware);
    unsetenv("HWLOC_SYNTHETIC");
    assert_int_equal(hardware_detect(&hardware, NULL, &err), 0);
    assert_in_range(hardware.actual.cpus, 1, sysconf(_SC_NPROCESSORS_CONF));
    assert_true(hardware_tmp_disk_mib(".") > 0);
    assert_int_equal(hardware_tmp_disk_mib("no/such/folder"), 0);
}

static void reserve(const char *lines)
{
    AUTO_FREE char *text =
        xasprintf(SITE_HEAD "NodeName=n1 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 %s\n", lines);
    site_write("slurm.conf", text);
}

static void expect_reserved(const char *lines, const char *abstract, const char *daemon)
{
    reserve(lines);
    detect(TWO_SOCKETS, site_load("n1"));
    assert_string_equal(hardware.reserved_cpus ?: "none", abstract);
    assert_string_equal(hardware.daemon_cpus ?: "any", daemon);
}

static void reserved_cores(UNUSED void **state)
{
    expect_reserved("CoreSpecCount=0", "none", "any");
    expect_reserved("CoreSpecCount=1", "6-7", "3,7");
    expect_reserved("CoreSpecCount=2", "2-3,6-7", "1,3,5,7");
    expect_reserved("CoreSpecCount=2\nSchedulerParameters=spec_cores_first", "0-1,4-5", "0,2,4,6");
    expect_reserved("CpuSpecList=1,4-5", "0-1,4-5", "0,2,4,6");
    expect_reserved("CpuSpecList=0\nTaskPluginParam=SlurmdOffSpec", "0-1", "1-3,5-7");
    expect_reserved("CPUs=4 CpuSpecList=1", "none", "1,5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts),
        cmocka_unit_test(other_things_as_sockets),
        cmocka_unit_test(what_is_registered),
        cmocka_unit_test(whose_sockets_are_registered),
        cmocka_unit_test(cores_become_linux_cpus),
        cmocka_unit_test(cores_of_a_node_configured_otherwise),
        cmocka_unit_test(description),
        cmocka_unit_test(this_machine),
        SITE_TEST(reserved_cores),
    };
    return cmocka_run_group_tests(tests, NULL, clear);
}
