/* What each setting means, its default, and how it is classed. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"
#include "slurmd/conf/keys.h"

#include <pwd.h>
#include <string.h>
#include <sys/resource.h>

static void a_whole_site(UNUSED void **state)
{
    struct err err;
    struct conf *conf = conf_load("tests/fixtures/conf/clean/slurm.conf", "r2n08", &err);
    assert_non_null(conf);
    assert_int_equal(conf->path[0], '/');
    assert_string_equal(conf->cluster_name, "orchard");
    assert_int_equal(conf->controller_count, 2);
    assert_string_equal(conf->controllers[0].name, "head1");
    assert_string_equal(conf->controllers[0].address, "10.0.0.1");
    assert_string_equal(conf->controllers[1].address, "head2");
    assert_int_equal(conf->controller_port, 7000);
    assert_int_equal(conf->controller_port_count, 4);
    assert_string_equal(conf->munge_socket, "/run/munge/other.socket");
    assert_int_equal(conf->auth_ttl, 60);
    assert_int_equal(conf->cred_expire, 30);
    assert_string_equal(conf->node.address, "10.0.2.8");
    assert_int_equal(conf->node.port, 7100);
    assert_int_equal(conf->layout.cpus, 32);
    assert_int_equal(conf->real_memory_mib, 64000);
    assert_string_equal(conf->spool_dir, "/var/spool/slurm/r2n08");
    assert_string_equal(conf->task_prolog, "/etc/slurm/prolog#1");
    assert_int_equal(conf->log_level, LEVEL_DEBUG);
    assert_int_equal(conf->kill_wait, 45);
    assert_int_equal(conf->accounting_period, 15);
    assert_true(conf->accounting && conf->task_cgroup && conf->task_affinity);
    assert_true(conf->cores_are_consumable);
    assert_true(conf->prolog_alloc && conf->prolog_contain && conf->job_file_append);
    assert_true(conf->cgroup.constrain_cores && conf->cgroup.constrain_swap);
    assert_int_equal(conf->orphan_policy, ORPHAN_HOLD);
    assert_int_equal(conf->orphan_retries, 5);
    assert_int_equal(conf->node_oom_policy, NODE_OOM_REQUEUE);
    assert_false(conf->witness);
    assert_int_equal(conf->journal_max_age, 36 * 3600);
    assert_int_equal(conf->journal_max_bytes, GIB);
    assert_int_equal(conf->finding_count + conf->slip_count, 0);
    conf_free(conf);
}

static void defaults(UNUSED void **state)
{
    const struct conf *conf = site_with("");
    assert_int_equal(conf->controller_port, 6817);
    assert_int_equal(conf->controller_port_count, 1);
    assert_int_equal(conf->node.port, 6818);
    assert_int_equal(conf->slurm_uid, 0);
    assert_null(conf->munge_socket);
    assert_int_equal(conf->cred_expire, 120);
    assert_string_equal(conf->spool_dir, "/var/spool/slurmd");
    assert_string_equal(conf->pid_file, "/var/run/slurmd.pid");
    assert_null(conf->log_file);
    assert_string_equal(conf->tmp_fs, "/tmp");
    assert_int_equal(conf->log_level, LEVEL_INFO);
    assert_int_equal(conf->kill_wait, 30);
    assert_int_equal(conf->message_timeout, 10);
    assert_int_equal(conf->slurmd_timeout, 300);
    assert_int_equal(conf->tree_width, 50);
    assert_int_equal(conf->accounting_period, 30);
    assert_false(conf->accounting || conf->task_cgroup);
    assert_true(conf->ipv4 && !conf->ipv6);
    assert_int_equal(conf->cgroup.min_ram_mib, 30);
    assert_int_equal(conf->cgroup.swappiness, CONF_UNSET);
    assert_int_equal(conf->orphan_policy, ORPHAN_REQUEUE);
    assert_int_equal(conf->orphan_retries, 3);
    assert_int_equal(conf->node_oom_policy, NODE_OOM_REPORT);
    assert_true(conf->witness);
    assert_int_equal(conf->journal_max_age, 7 * 86400);
    assert_int_equal(conf->journal_max_bytes, 256 * MIB);
}

static void spellings_that_slurm_allows(UNUSED void **state)
{
    assert_int_equal(site_with("KillWait=010")->kill_wait, 8);
    assert_int_equal(site_with("KillWait=unlimited")->kill_wait, UINT16_MAX);
    assert_string_equal(site_with("AuthInfo=/old/style")->munge_socket, "/old/style");
    assert_string_equal(site_with("TmpFS=\"/with space\"")->tmp_fs, "/with space");
    assert_string_equal(site_with("TmpFS=\"\"")->tmp_fs, "/tmp");
    assert_string_equal(site_with("TmpFS=/a\\\\\nKillWait=1")->tmp_fs, "/a\\");
    assert_string_equal(site_with("ControlMachine=old")->controllers[0].name, "head");
    assert_string_equal(site_with("SlurmctldAddr=10.1.1.1")->controller_address, "10.1.1.1");
    assert_int_equal(site_with("SlurmdDebug=3")->log_level, LEVEL_INFO);
    assert_int_equal(site_with("SlurmdDebug=99")->log_level, LEVEL_DEBUG);
    assert_int_equal(site_with("SlurmUser=4321")->slurm_uid, 4321);
    uid_t uid = site_with("SlurmUser=nobody")->slurm_uid;
    assert_int_equal(uid, getpwnam("nobody")->pw_uid);
    assert_true(site_with("PreemptMode=SUSPEND,GANG")->gang_scheduling);
    assert_false(site_with("CommunicationParameters=EnableIPv6,DisableIPv4")->ipv4);
    assert_false(site_with("TaskPlugin=cgroup\nTaskPlugin=affinity")->task_cgroup);
}

static void propagated_limits(UNUSED void **state)
{
    uint32_t all = site_with("")->propagate_limits;
    assert_int_equal(__builtin_popcount(all), 10);
    assert_int_equal(site_with("PropagateResourceLimits=NONE")->propagate_limits, 0);
    assert_int_equal(site_with("PropagateResourceLimitsExcept=ALL")->propagate_limits, 0);
    assert_int_equal(site_with("PropagateResourceLimits=CPU,AS")->propagate_limits,
                     1 << RLIMIT_CPU | 1 << RLIMIT_AS);
    assert_int_equal(site_with("PropagateResourceLimitsExcept=CPU\nPropagateResourceLimits=CPU")
                         ->propagate_limits,
                     all & ~(1 << RLIMIT_CPU));
}

static void expect_finding(const struct conf *conf, const char *key, const char *value,
                           unsigned line, bool fatal)
{
    assert_int_equal(conf->finding_count, 1);
    assert_string_equal(conf->findings[0].key, key);
    assert_string_equal(conf->findings[0].value, value);
    assert_int_equal(conf->findings[0].line, line);
    assert_int_equal(conf->findings[0].fatal, fatal);
}

static void findings(UNUSED void **state)
{
    expect_finding(site_with("authtype=auth/jwt"), "AuthType", "auth/jwt", 3, true);
    expect_finding(site_with("AuthType=auth/none"), "AuthType", "auth/none", 3, true);
    expect_finding(site_with("TLSType=tls/s2n"), "TLSType", "tls/s2n", 3, true);
    expect_finding(site_with("\nNamespaceType=cncu"), "NamespaceType", "cncu", 4, true);
    expect_finding(site_with("TaskPlugin=cgroup,task/x"), "TaskPlugin", "task/x", 3, true);
    expect_finding(site_with("AcctGatherEnergyType=rapl,ipmi"), "AcctGatherEnergyType", "ipmi", 3,
                   false);
    expect_finding(site_with("LaunchParameters=new"), "LaunchParameters", "new", 3, false);
    expect_finding(site_with("NewKey=1 More=2"), "NewKey", "1", 3, false);
    expect_finding(site_with("NodeName=DEFAULT Colour=red"), "Colour", "red", 3, false);

    site_write("cgroup.conf", "\nConstrainKmemSpace=yes\n");
    const struct conf *conf = site_with("");
    expect_finding(conf, "ConstrainKmemSpace", "yes", 2, false);
    assert_string_equal(conf->findings[0].file, site_path("cgroup.conf"));
}

static void what_is_not_in_use_is_no_finding(UNUSED void **state)
{
    const struct conf *conf = site_with("SwitchType=switch/none\nUsePAM=yes\nUsePAM=no\n"
                                        "JobContainerType=job_container/none\nProlog=\"\"\n"
                                        "NodeName=other Gres=gpu:4 CoreSpecCount=2\n"
                                        "CheckpointType=checkpoint/none\nMailProg=/bin/mail");
    assert_int_equal(conf->finding_count, 0);
}

static bool same_key(const struct key *a, const struct key *b)
{
    size_t length = strcspn(a->name, "=");
    return length == strcspn(b->name, "=") && strncasecmp(a->name, b->name, length) == 0;
}

/* A row that is repeated, or apart from its key's other rows, would never be reached. */
static void every_row_can_be_reached(UNUSED void **state)
{
    const struct key *const tables[] = { slurm_keys,     node_keys, cgroup_keys, drover_keys,
                                         namespace_keys, oci_keys,  mpi_keys };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct key *row = tables[i]; row->name; row++)
            for (const struct key *later = row + 1; later->name; later++) {
                bool takes_all = !strchr(row->name, '=') || !strcmp(strchr(row->name, '='), "=*");
                if (same_key(row, later) &&
                    (takes_all || !same_key(row, later - 1) || !strchr(later->name, '=')))
                    fail_msg("%s is hidden by %s", later->name, row->name);
            }
}

static void expect_limits(const char *cgroup_conf, uint64_t allocated, uint64_t memory,
                          uint64_t soft, uint64_t with_swap)
{
    site_write("cgroup.conf", cgroup_conf);
    struct cgroup_limits limits =
        conf_memory_limits(site_with("TaskPlugin=cgroup"), 8000, allocated);
    assert_int_equal(limits.memory, memory * MIB);
    assert_int_equal(limits.memory_soft, soft * MIB);
    assert_int_equal(limits.memory_and_swap, with_swap * MIB);
}

#define RAM "ConstrainRAMSpace=yes\n"
#define SWAP "ConstrainSwapSpace=yes\n"

static void memory_limits(UNUSED void **state)
{
    expect_limits("ConstrainCores=yes", 100, 0, 0, 0);
    expect_limits(RAM, 100, 100, 100, 0);
    expect_limits(RAM, 1, 30, 30, 0);
    expect_limits(RAM, UINT64_MAX, 8000, 8000, 0);
    expect_limits(RAM SWAP, 100, 100, 100, 100);
    expect_limits(RAM SWAP "AllowedRAMSpace=150\nAllowedSwapSpace=25", 100, 150, 100, 175);
    expect_limits(RAM "AllowedRAMSpace=50", 100, 50, 50, 0);
    expect_limits(RAM "AllowedRAMSpace=50", 0, 8000, 8000, 0);
    expect_limits(RAM "MaxRAMPercent=75", 0, 6000, 6000, 0);
    expect_limits(RAM "MaxRAMPercent=0", 100, 100, 100, 0);
    expect_limits(RAM SWAP "AllowedSwapSpace=50\nMaxSwapPercent=25", 0, 8000, 8000, 10000);
    expect_limits(SWAP "AllowedRAMSpace=50\nAllowedSwapSpace=25", 100, 125, 100, 125);
}

static void when_memory_settings_count(UNUSED void **state)
{
    site_write("cgroup.conf", RAM "MemorySwappiness=200\nAllowedRAMSpace=0\nMinRAMSpace=0");
    assert_int_equal(conf_memory_limits(site_with("TaskPlugin=affinity"), 8000, 64).memory, 0);
    struct cgroup_limits limits = conf_memory_limits(site_with("TaskPlugin=cgroup"), 8000, 64);
    assert_int_equal(limits.memory, 1);
    assert_int_equal(limits.swappiness, -1);
    site_write("cgroup.conf", SWAP "MemorySwappiness=200");
    assert_int_equal(conf_memory_limits(site_load("n1"), 8000, 64).swappiness, 100);
}

static void scripts_and_their_limits(UNUSED void **state)
{
    const struct conf *conf = site_with("Prolog=/a/*\nEpilog=near\nprolog=/b\nProlog=\"\"");
    assert_int_equal(conf->prolog.count, 2);
    assert_string_equal(conf->prolog.items[0], "/a/*");
    assert_string_equal(conf->prolog.items[1], "/b");
    assert_string_equal(conf->epilog.items[0], site_path("near"));
    assert_int_equal(conf->prolog_timeout + conf->epilog_timeout, 0);

    conf = site_with("PrologTimeout=5\nPrologEpilogTimeout=9");
    assert_int_equal(conf->prolog_timeout, 5);
    assert_int_equal(conf->epilog_timeout, 9);
    assert_int_equal(site_with("PrologEpilogTimeout=INFINITE")->epilog_timeout, 0);
    assert_true(site_with("PrologFlags=NoHold")->prolog_alloc);
    assert_true(
        site_with("SchedulerParameters=defer,nohold_on_prolog_fail")->no_hold_on_prolog_fail);
}

static void what_depends_on_the_release(UNUSED void **state)
{
    const struct conf *conf = site_with("Prolog=/a\nProlog=/b\nMessageTimeout=30");
    AUTO_STRV struct strv old = { 0 }, new = { 0 };
    conf_add_scripts(&old, &conf->prolog, V23_11);
    conf_add_scripts(&new, &conf->prolog, V24_05);
    assert_true(old.count == 1 && new.count == 2);
    assert_string_equal(old.items[0], "/b");
    assert_int_equal(conf_unkillable_timeout(conf, V23_11), 60);
    assert_int_equal(conf_unkillable_timeout(conf, V24_05), 150);
    assert_int_equal(conf_unkillable_timeout(site_with("UnkillableStepTimeout=7"), V24_05), 7);
    assert_false(conf_cores_are_consumable(site_with("SelectType=select/linear"), V26_05));
}

static void the_pmix_library_is_a_full_path(UNUSED void **state)
{
    assert_null(site_with("")->pmix_library);
    site_write("drover.conf", "PmixLibrary=/opt/pmix/lib/libpmix.so.2");
    assert_string_equal(site_load("n1")->pmix_library, "/opt/pmix/lib/libpmix.so.2");
    site_write("drover.conf", "PmixLibrary=lib/libpmix.so.2");
    site_expect_error("drover.conf:1: PmixLibrary=lib/libpmix.so.2: expected a full path");
}

static void pmix_by_default_needs_a_build_with_it(UNUSED void **state)
{
    assert_int_equal(site_with("MpiDefault=pmi2")->finding_count, 0);
    const struct conf *conf = site_with("MpiDefault=pmix_v4");
#ifdef HAVE_PMIX
    assert_int_equal(conf->finding_count, 0);
#else
    assert_int_equal(conf->finding_count, 1);
    assert_string_equal(conf->findings[0].value, "pmix_v4");
    assert_non_null(strstr(conf->findings[0].reason, "built without PMIx"));
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_whole_site),
        SITE_TEST(defaults),
        SITE_TEST(spellings_that_slurm_allows),
        SITE_TEST(scripts_and_their_limits),
        SITE_TEST(what_depends_on_the_release),
        SITE_TEST(propagated_limits),
        SITE_TEST(findings),
        SITE_TEST(what_is_not_in_use_is_no_finding),
        SITE_TEST(every_row_can_be_reached),
        SITE_TEST(memory_limits),
        SITE_TEST(when_memory_settings_count),
        SITE_TEST(the_pmix_library_is_a_full_path),
        SITE_TEST(pmix_by_default_needs_a_build_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
