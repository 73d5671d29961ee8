/* Topology, feature helpers, power actions and dynamic nodes. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"

#include <string.h>

#define NODES "NodeName=n[1-4]\n"

static void write_site(const char *lines, const char *name, const char *text)
{
    AUTO_FREE char *all = xasprintf(SITE_HEAD NODES "%s\n", lines);
    site_write("slurm.conf", all);
    site_write(name, text);
}

static void expect_address(const char *node, const char *address, const char *pattern)
{
    const struct conf *conf = site_load(node);
    assert_string_equal(conf->topology_address, address);
    assert_string_equal(conf->topology_pattern, pattern);
}

static void trees_and_blocks(UNUSED void **state)
{
    write_site("TopologyPlugin=topology/tree", "topology.conf",
               "\xef\xbb\xbfswitchname=top Switches=a,b # the spine\r\n"
               "SwitchName=a Nodes=n[1-2]\r\nSwitchName=b \\\r\n Nodes=\"n2,n3\"");
    expect_address("n1", "top.a.n1", "switch.switch.node");
    expect_address("n2", "top.a,b.n2", "switch.switch.node");
    expect_address("n4", "..n4", "switch.switch.node");
    write_site("TopologyPlugin=topology/block", "topology.conf",
               "BlockName=b1 Nodes=n[1-2]\nBlockName=empty\nBlockSizes=2,4\n");
    expect_address("n2", "b1.n2", "block.node");
    expect_address("n3", "n3", "node");
}

static void a_bad_tree_names_its_line(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2",
          "topology.conf:2: a: the switch is defined twice" },
        { "\nSwitchName=a Switches=b", "topology.conf:2: a: no switch is called b" },
        { "SwitchName=a Switches=b\nSwitchName=b Switches=a", "form a loop" },
        { "SwitchName=a Nodes=n[1", "topology.conf:1: a: " },
        { "SwitchName=a Ports=3", "topology.conf:1: unknown key Ports" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_site("TopologyPlugin=topology/tree", "topology.conf", cases[i][0]);
        site_expect_error(cases[i][1]);
    }
}

static void yaml_gives_its_default(UNUSED void **state)
{
    write_site(
        "TopologyPlugin=topology/block", "topology.yaml",
        "\xef\xbb\xbf---\r\n- {topology: a, flat: true, cluster_default: no}\r\n"
        "- topology: b\r\n  cluster_default: True\r\n  tree:\r\n    switches:\r\n"
        "    - {switch: 1, nodes: 'n[1-2]', children: }\r\n    - {switch: top, children: 1}");
    expect_address("n1", "top.1.n1", "switch.switch.node");
    site_write("topology.yaml", "- {topology: a, ring: {rings: []}}");
    assert_int_equal(site_load("n1")->finding_count, 1);
}

static void bad_yaml_names_its_line(UNUSED void **state)
{
    AUTO_FREE char *deep = memset(xcalloc(MIB + 1, 1), '[', MIB);
    const char *const cases[][2] = {
        { "- topology: a\n\tflat: true", "topology.yaml:2: " },
        { "- topology: a\n\n  flat: \xff", "topology.yaml:3: " },
        { "\ntopology: a", "topology.yaml:2: expected a list of topologies" },
        { "", "topology.yaml:1: expected a list of topologies" },
        { "- tree:\n    switches:\n    - switch: a\n      nodes: [n1]",
          "yaml:4: expected a host list" },
        { "- tree:\n    switches:\n    - nodes: n1",
          "topology.yaml:3: a switch or block needs a name" },
        { "- topology: a\n  tre: {}", "topology.yaml:1: expected a tree" },
        { deep, "topology.yaml:1: it nests more than 32 deep" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_site("", "topology.yaml", cases[i][0]);
        site_expect_error(cases[i][1]);
    }
}

static void helpers_are_this_nodes(UNUSED void **state)
{
    write_site("NodeFeaturesPlugins=node_features/helpers", "helpers.conf",
               "BootTime=60 ExecTime=7\nMutuallyExclusive=a,b\nFeature=a,b Helper=/ab\n"
               "NodeName=n[2-3] Feature=c Helper=/c Flags=rebootless\n");
    assert_null(conf_find_feature(site_load("n1"), "c"));
    const struct conf *conf = site_load("n2");
    assert_int_equal(conf->helper_timeout, 7);
    assert_string_equal(conf_find_feature(conf, "b")->helper, "/ab");
    assert_true(conf_find_feature(conf, "b")->needs_reboot);
    assert_false(conf_find_feature(conf, "c")->needs_reboot);
    site_write("helpers.conf", "Feature=a Helper=/a\nFeature=a Helper=/b");
    site_expect_error("helpers.conf:2: feature a has two helpers");
}

static void power_actions_are_those_of_the_node(UNUSED void **state)
{
    const struct conf *conf =
        site_with("PowerAction=Here Location=slurmd Program=\"/bin/sh -c x\"\n"
                  "PowerAction=there Location=slurmctld Program=/bin/sh\n"
                  "PowerAction=open Location=slurmd Program=/dev/null\n");
    assert_string_equal(conf_find_power_action(conf, "here"), "/bin/sh -c x");
    assert_null(conf_find_power_action(conf, "there"));
    assert_null(conf_find_power_action(conf, "open"));
    assert_non_null(strstr(conf->findings[0].reason, "others can write"));
}

static void the_step_manager_stops_the_daemon_only_with_contain(UNUSED void **state)
{
    struct err err;
    assert_int_equal(site_with("SlurmctldParameters=enable_stepmgr\n")->finding_count, 0);
    const struct conf *conf =
        site_with("SlurmctldParameters=a,enable_stepmgr\nPrologFlags=Contain\n");
    assert_int_equal(conf_check_findings(conf, &err), -1);
    assert_non_null(
        strstr(err.text, "slurm.conf:3: SlurmctldParameters=enable_stepmgr: with Prolog"));
}

static void expect_line(const char *settings, const char *line)
{
    struct err err;
    struct node_choice choice = { "d1", DYNAMIC_NEW, settings };
    struct conf *conf = conf_load_as(site_path("slurm.conf"), &choice, &err);
    assert_non_null(conf);
    assert_string_equal(conf->node_line, line);
    assert_int_equal(conf->real_memory_mib, 9);
    conf_free(conf);
}

static void a_dynamic_node_adds_what_its_settings_leave_out(UNUSED void **state)
{
    setenv("HWLOC_SYNTHETIC", "pack:1 l3:2 core:3 pu:2", 1);
    site_write("slurm.conf", SITE_HEAD "SlurmdParameters=l3cache_as_socket\n");
    expect_line("cpus=2 RealMemory=9", "NodeName=d1 cpus=2 RealMemory=9");
    expect_line("RealMemory=9", "NodeName=d1 CPUs=12 Boards=1 SocketsPerBoard=2 CoresPerSocket=3 "
                                "ThreadsPerCore=2 RealMemory=9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(trees_and_blocks),
        SITE_TEST(a_bad_tree_names_its_line),
        SITE_TEST(yaml_gives_its_default),
        SITE_TEST(bad_yaml_names_its_line),
        SITE_TEST(helpers_are_this_nodes),
        SITE_TEST(power_actions_are_those_of_the_node),
        SITE_TEST(the_step_manager_stops_the_daemon_only_with_contain),
        SITE_TEST(a_dynamic_node_adds_what_its_settings_leave_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
