/* Finding cgroups on machines laid out unlike this one. */
#include "cgroup/mounts.h"
#include "tests/unit/support/test_node.h"

#include "common/alloc.h"

#include <string.h>

static const char hybrid[] =
    "25 1 8:1 / / rw - ext4 /dev/sda1 rw,memory\n"
    "30 25 0:26 / /sys/fs/cgroup/unified rw shared:10 - cgroup2 cgroup2 rw,nsdelegate\n"
    "31 25 0:27 / /sys/fs/cgroup/cpu,cpuacct rw shared:11 master:2 - cgroup cgroup rw,cpu,cpuacct\n"
    "32 25 0:28 /docker/ab /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    "33 25 0:29 /a\\040b /mnt/cpu\\040sets rw - cgroup none rw,cpuset\n"
    "34 25 0:30 /.. /sys/fs/cgroup/freezer rw - cgroup cgroup rw,freezer\n"
    "35 34 0:30 / /sys/fs/cgroup/freezer rw - cgroup cgroup rw,freezer\n"
    "36 25 0:26 / /elsewhere rw - cgroup2 cgroup2 rw\n";

static void assert_found(char *found, const char *expected)
{
    assert_string_equal(found ? found : "nothing", expected);
    free(found);
}

static void finds_own_cgroup(UNUSED void **state)
{
    const char *membership = "4:cpuset:/\n3:cpu,cpuacct:/a:b\n1:name=systemd:/x\n0::/memory\n";
    assert_found(mounts_own_cgroup(membership, "cpuacct"), "/a:b");
    assert_found(mounts_own_cgroup(membership, "cpu"), "/a:b");
    assert_found(mounts_own_cgroup(membership, "memory"), "nothing");
}

static void finds_folders(UNUSED void **state)
{
    assert_found(mounts_locate(hybrid, "cpuacct", "/a"), "/sys/fs/cgroup/cpu,cpuacct/a");
    assert_found(mounts_locate(hybrid, "memory", "/docker/ab"), "/sys/fs/cgroup/memory");
    assert_found(mounts_locate(hybrid, "memory", "/docker/ab/c"), "/sys/fs/cgroup/memory/c");
    assert_found(mounts_locate(hybrid, "cpuset", "/a b/c"), "/mnt/cpu sets/c");
    assert_found(mounts_locate(hybrid, "freezer", "/"), "/sys/fs/cgroup/freezer");
    assert_found(mounts_locate(hybrid, NULL, NULL), "/sys/fs/cgroup/unified");
}

static void refuses_what_no_mount_shows(UNUSED void **state)
{
    assert_found(mounts_locate(hybrid, "memory", "/docker/abc"), "nothing");
    assert_found(mounts_locate(hybrid, "memory", "/"), "nothing");
    assert_found(mounts_locate(hybrid, "freezer", "/../other"), "nothing");
    assert_found(mounts_locate(hybrid, "pids", "/"), "nothing");
}

static void cut_text_gives_the_true_folder_or_none(UNUSED void **state)
{
    for (size_t length = 0; length < sizeof hybrid; length++) {
        AUTO_FREE char *cut = xstrndup(hybrid, length);
        char *found = mounts_locate(cut, "cpuset", "/a b");
        if (found)
            assert_found(found, "/mnt/cpu sets");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_own_cgroup),
        cmocka_unit_test(finds_folders),
        cmocka_unit_test(refuses_what_no_mount_shows),
        cmocka_unit_test(cut_text_gives_the_true_folder_or_none),
    };
    return cmocka_run_group_tests_name("cgroup mounts", tests, NULL, NULL);
}
