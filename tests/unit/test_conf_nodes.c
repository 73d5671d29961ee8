/* NodeName lines: addresses, finding this node, and the hardware that a line implies. */
#include "tests/unit/support/conf_site.h"

#include "common/alloc.h"

#include <limits.h>
#include <string.h>

static void expect_node(const struct conf *conf, const char *name, const char *address,
                        uint16_t port)
{
    const struct conf_node *node = conf_find_node(conf, name);
    assert_non_null(node);
    assert_string_equal(node->address, address);
    assert_int_equal(node->port, port);
}

static void addresses_and_ports(UNUSED void **state)
{
    const struct conf *conf = site_with("NodeName=r[1-2]n[08-09] NodeAddr=10.0.[1-2].[8-9]\n"
                                        "NodeName=a,b NodeHostname=h Port=7001-7002\n"
                                        "NodeName=c,d NodeHostname=h[1-3] Port=7003\n"
                                        "NodeName=e,f NodeAddr=::1 Port=7005,7009\n"
                                        "SlurmdPort=7000");
    expect_node(conf, "r2n08", "10.0.2.8", 7000);
    expect_node(conf, "b", "h", 7002);
    expect_node(conf, "d", "h2", 7003);
    expect_node(conf, "f", "::1", 7009);
    expect_node(conf, "n1", "n1", 7000);
    assert_null(conf_find_node(conf, "r2n8"));
    assert_false(conf->shares_host);
    assert_false(site_load("c")->shares_host);
    assert_true(site_load("a")->shares_host);
    assert_true(site_load("f")->shares_host);
}

static void ten_thousand_nodes(UNUSED void **state)
{
    const struct conf *conf = site_with("NodeName=c[00-99]-[00-99] NodeAddr=10.1.[0-99].[0-99]");
    for (int i = 0; i < 10000; i++) {
        AUTO_FREE char *name = xasprintf("c%02d-%02d", i / 100, i % 100);
        AUTO_FREE char *address = xasprintf("10.1.%d.%d", i / 100, i % 100);
        expect_node(conf, name, address, 6818);
    }
}

static void this_node_by_host_name(UNUSED void **state)
{
    char host[HOST_NAME_MAX + 1];
    assert_return_code(gethostname(host, sizeof host), errno);
    *strchrnul(host, '.') = '\0';

    AUTO_FREE char *lines = xasprintf("NodeName=mine,second NodeHostname=%s CPUs=4\n"
                                      "NodeName=local NodeHostname=localhost CPUs=2\n"
                                      "SlurmdLogFile=/log/%%h/%%n",
                                      host);
    site_with(lines);
    const struct conf *conf = site_load(NULL);
    AUTO_FREE char *log_file = xasprintf("/log/%s/mine", host);
    assert_string_equal(conf->log_file, log_file);
    assert_int_equal(conf->layout.cpus, 4);

    site_write("slurm.conf", SITE_HEAD "NodeName=else.where\nNodeName=l NodeHostname=localhost");
    assert_string_equal(site_load(NULL)->node.name, "l");

    struct err err;
    site_write("slurm.conf", SITE_HEAD "NodeName=else.where\n");
    assert_null(site_try(NULL, &err));
    assert_non_null(strstr(err.text, "name one with -N"));
    site_expect_error("has no node called n1");
}

static void inferred_hardware(UNUSED void **state)
{
    static const struct {
        const char *keys;
        struct cpu_layout layout;
    } cases[] = {
        { "", { 1, 1, 1, 1, 1 } },
        { "CPUs=8", { 8, 1, 8, 1, 1 } },
        { "CPUs=8 ThreadsPerCore=2", { 8, 1, 4, 1, 2 } },
        { "CPUs=7 CoresPerSocket=2", { 2, 1, 1, 2, 1 } },
        { "Boards=2 SocketsPerBoard=2 Sockets=9 CoresPerSocket=4", { 16, 2, 4, 4, 1 } },
        { "Boards=4 Sockets=2", { 2, 1, 2, 1, 1 } },
        { "CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", { 8, 1, 2, 4, 2 } },
        { "CPUs=9 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", { 16, 1, 2, 4, 2 } },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *line = xasprintf("NodeName=DEFAULT %s", cases[i].keys);
        assert_memory_equal(&site_with(line)->layout, &cases[i].layout, sizeof cases[i].layout);
    }
}

static void defaults_apply_to_later_lines(UNUSED void **state)
{
    site_with("NodeName=early\nNodeName=DEFAULT CPUs=2 RealMemory=2k\nNodeName=DEFAULT CPUs=4\n"
              "NodeName=own CPUs=8");
    assert_int_equal(site_load("early")->layout.cpus, 1);
    assert_int_equal(site_load("own")->layout.cpus, 8);
    assert_int_equal(site_load("n1")->layout.cpus, 4);
    assert_int_equal(site_load("n1")->real_memory_mib, 2048);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(addresses_and_ports),           SITE_TEST(ten_thousand_nodes),
        SITE_TEST(this_node_by_host_name),        SITE_TEST(inferred_hardware),
        SITE_TEST(defaults_apply_to_later_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
