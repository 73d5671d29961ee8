/* Mistakes that slurmd passes over: each means what it does there, and is told with its place. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const struct conf *slip(const char *lines, const char *told)
{
    const struct conf *conf = site_with(lines);
    site_expect_slip(conf, told);
    assert_int_equal(conf->finding_count, 0);
    return conf;
}

static const struct conf *no_slip(const char *lines)
{
    const struct conf *conf = site_with(lines);
    assert_int_equal(conf->slip_count + conf->finding_count, 0);
    return conf;
}

static void what_follows_a_number(UNUSED void **state)
{
    assert_int_equal(slip("AuthInfo=ttl=90s", ":3: AuthInfo=ttl=90s: it is read as 90")->auth_ttl,
                     90);
    assert_int_equal(slip("AuthInfo=cred_expire=10m", "read as 10")->cred_expire, 10);
    assert_int_equal(no_slip("AuthInfo=cred_expire=060")->cred_expire, 60);
    assert_int_equal(slip("SlurmdDebug=5,debug", "read as 5")->log_level, LEVEL_DEBUG);
    assert_int_equal(slip("SlurmctldPort=7000-7003,7009", "7000-7003")->controller_port_count, 4);
    assert_int_equal(slip("NodeName=DEFAULT Port=7001/tcp", "follows the digits")->node.port, 7001);
    assert_int_equal(no_slip("SlurmdPort=0x1b59")->node.port, 7001);
    assert_true(no_slip("JobFileAppend=2")->job_file_append);
}

static void sampling_periods(UNUSED void **state)
{
    assert_int_equal(slip("JobAcctGatherFrequency=task=15s", "read as 15")->accounting_period, 15);
    assert_int_equal(slip("JobAcctGatherFrequency=task=x", "ignored")->accounting_period, 0);
    assert_int_equal(slip("JobAcctGatherFrequency=often", "read as 0")->accounting_period, 0);
    assert_int_equal(no_slip("JobAcctGatherFrequency=5,task=9")->accounting_period, 5);
    assert_int_equal(no_slip("JobAcctGatherFrequency=energy=1,Task=9,task=2")->accounting_period,
                     9);
    assert_int_equal(no_slip("JobAcctGatherFrequency=energy=1")->accounting_period, 0);
}

static void values_that_give_way_to_the_default(UNUSED void **state)
{
    assert_false(slip("TreeWidth=0", ":3: TreeWidth=0: it cannot be 0")->tree_width_given);
    assert_int_equal(slip("AuthInfo=cred_expire=4", "from 5")->cred_expire, 120);
    assert_int_equal(slip("AuthInfo=ttl=-1", "ignored")->auth_ttl, 0);
}

static void words_within_words(UNUSED void **state)
{
    assert_true(no_slip("SlurmdParameters=config_override")->config_overrides);
    assert_true(slip("SlurmdParameters=config_overrides=yes", "read as")->config_overrides);
    assert_true(slip("CommunicationParameters=EnableIPv6=no", "read as EnableIPv6")->ipv6);
    assert_true(slip("SchedulerParameters=defer;nohold_on_prolog_fail", "read as nohold")
                    ->no_hold_on_prolog_fail);
    assert_string_equal(slip("AuthInfo=munge_socket=/s", "read as socket=/s")->munge_socket, "/s");
    const struct conf *conf = site_with("CommunicationParameters=NoAddrCache;NoInAddrAny");
    assert_true(conf->no_address_cache && conf->bind_node_address);
    assert_false(no_slip("CommunicationParameters=NoCtldInAddrAny")->bind_node_address);
    assert_true(no_slip("TopologyParam=TopoOptional,NoInAddrAny")->bind_node_address);
    assert_true(no_slip("NodeName=DEFAULT Parameters=l3cache_as_socket")->l3cache_as_socket);
}

static void keys_that_others_outrank(UNUSED void **state)
{
    assert_int_equal(slip("KillWait=1\nKillWait=2", ":3: KillWait=1: it is ignored")->kill_wait, 2);
    assert_int_equal(slip("ControlMachine=old", "SlurmctldHost is given")->controller_count, 1);
    slip("CryptoType=crypto/openssl\nCredType=cred/munge", ":3: CryptoType=");
    const struct conf *conf =
        slip("PropagateResourceLimits=x\nPropagateResourceLimitsExcept=AS", "Except is given");
    assert_int_equal(conf->propagate_limits & (1 << RLIMIT_AS | 1 << RLIMIT_CPU), 1 << RLIMIT_CPU);
}

static void paths(UNUSED void **state)
{
    assert_string_equal(slip("TmpFS=\"/a", "quotation mark is not closed")->tmp_fs, "\"/a");
    assert_string_equal(no_slip("SlurmdSpoolDir=/s/%n/%n")->spool_dir, "/s/n1/%n");
    const char *prolog = no_slip("TaskProlog=greet")->task_prolog;
    assert_string_equal(prolog, site_path("greet"));
}

static void hardware_that_does_not_add_up(UNUSED void **state)
{
    static const struct {
        const char *keys, *told;
        struct cpu_layout layout;
    } cases[] = {
        { "CPUs=0 CoresPerSocket=4", "CPUs=0: it is read as 1", { 1, 1, 1, 4, 1 } },
        { "CPUs=4 Sockets=0 CoresPerSocket=4", "Sockets=0: ", { 4, 1, 1, 4, 1 } },
        { "CPUs=2 ThreadsPerCore=0", "ThreadsPerCore=0: ", { 2, 1, 2, 1, 1 } },
        { "Sockets=9 SocketsPerBoard=2", "Sockets=9: the node has Sock", { 2, 1, 2, 1, 1 } },
        { "Boards=4 Sockets=2", "Boards=4: ", { 2, 1, 2, 1, 1 } },
        { "CPUs=7 CoresPerSocket=2", ":3: CPUs=7: it counts neither", { 2, 1, 1, 2, 1 } },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *line = xasprintf("NodeName=DEFAULT %s", cases[i].keys);
        assert_memory_equal(&slip(line, cases[i].told)->layout, &cases[i].layout,
                            sizeof cases[i].layout);
    }
}

static void reserved_cores_and_memory(UNUSED void **state)
{
    static const char *const cases[][3] = {
        { "CpuSpecList=[0],[2-3]", "x.xx", NULL },
        { "CpuSpecList=4", "....", ":3: CpuSpecList=4: expected numbers from 0 to 3" },
        { "CpuSpecList=0-99999999999999999999", "....", "ignored" },
        { "CpuSpecList=0,9 CoreSpecCount=2", "..xx", "CpuSpecList=0,9: " },
        { "CpuSpecList=0 CoreSpecCount=2", "x...", "CoreSpecCount=2: it is ignored" },
        { "CpuSpecList=2,", "x.x.", "read as '0,2'" },
        { "CpuSpecList=cpu1", ".x..", "read as '1'" },
        { "CpuSpecList=3-1", "....", "read as ''" },
        { "CpuSpecList=0-1-2", ".xx.", "read as '1-2'" },
        { "CpuSpecList=0-4:2", "x.x.", "read as '0,2'" },
        { "CpuSpecList=0:2", "....", "ignored" },
        { "CoreSpecCount=4", "...x", "CoreSpecCount=4: it would leave jobs no core" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *line = xasprintf("NodeName=DEFAULT CoresPerSocket=4 %s", cases[i][0]);
        const struct conf *conf = cases[i][2] ? slip(line, cases[i][2]) : no_slip(line);
        char picture[] = "....";
        for (size_t core = 0; conf->reserved_cores && core < strlen(picture); core++)
            picture[core] = conf->reserved_cores[core] ? 'x' : '.';
        assert_string_equal(picture, cases[i][1]);
    }
    assert_null(slip("NodeName=DEFAULT CoreSpecCount=1", "read as 0")->reserved_cores);
    assert_int_equal(slip("NodeName=DEFAULT RealMemory=9 MemSpecLimit=9", "MemSpecLimit=9: ")
                         ->reserved_memory_mib,
                     0);
}

static void cgroup_conf(UNUSED void **state)
{
    site_write("cgroup.conf", "MemorySwappiness=UNLIMITED");
    assert_int_equal(slip("", "cgroup.conf:1: MemorySwappiness")->cgroup.swappiness, 100);
    site_write("cgroup.conf", "AllowedRAMSpace=-1");
    assert_true(slip("", "AllowedRAMSpace=-1: expected 0")->cgroup.allowed_ram_percent == 100);
    site_write("cgroup.conf", "ConstrainSwapSpace=yes\nAllowedSwapSpace=unlimited");
    struct cgroup_limits limits = conf_memory_limits(no_slip("TaskPlugin=cgroup"), 8000, 64);
    assert_int_equal(limits.memory_and_swap, 16000 * MIB);
}

static void files_with_nothing_to_read(UNUSED void **state)
{
    assert_return_code(symlink("/dev/null", site_path("cgroup.conf")), errno);
    assert_return_code(mkdir(site_path("plugstack.conf"), 0700), errno);
    assert_return_code(mkfifo(site_path("gres.conf"), 0600), errno);
    no_slip("GresTypes=gpu");
    slip("Include plugstack.conf", ":3: Include=plugstack.conf: it is not a regular file");

    unlink(site_path("cgroup.conf"));
    site_write("cgroup.conf", "Include cgroup.d/*");
    slip("DebugFlags=Gres,GLOB_SILENCE", "cgroup.conf:1: Include=cgroup.d/*: ");
    site_write("slurm.conf", SITE_HEAD "NodeName=n1");
    site_expect_error("cgroup.d/*: No such file");
}

static void plugstack_lines(UNUSED void **state)
{
    site_write("plugstack.conf", "\nrequire x.so");
    slip("", "plugstack.conf:2: require=x.so: expected required");
    site_write("plugstack.conf", "required");
    slip("", "plugstack.conf:1: required=: expected required");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(what_follows_a_number),
        SITE_TEST(sampling_periods),
        SITE_TEST(values_that_give_way_to_the_default),
        SITE_TEST(words_within_words),
        SITE_TEST(keys_that_others_outrank),
        SITE_TEST(paths),
        SITE_TEST(hardware_that_does_not_add_up),
        SITE_TEST(reserved_cores_and_memory),
        SITE_TEST(cgroup_conf),
        SITE_TEST(files_with_nothing_to_read),
        SITE_TEST(plugstack_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
