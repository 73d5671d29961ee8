/* Signalling and emptying real cgroups. */
#include "cgroup/cgroupfs.h"
#include "cgroup/events.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "tests/unit/support/test_node.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void signals_only_its_own_step(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 0, 0), other = make_step(1, 1, 0, 0);
    pid_t first = task_start(id, work_sleep), second = task_start(id, work_sleep);
    pid_t bystander = task_start(other, work_sleep);
    await_members(id, 2);
    await_members(other, 1);
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *nested = xasprintf("%s/nested", step);
    assert_works(cgroupfs_make(nested, &err));
    assert_works(cgroupfs_write_number(nested, "cgroup.procs", second, &err));

    assert_int_equal(cgroup_signal(id, SIGTERM), 2);
    assert_int_equal(task_wait(first), SIGTERM);
    assert_int_equal(task_wait(second), SIGTERM);
    assert_int_equal(cgroup_signal(other, SIGKILL), 1);
    assert_int_equal(task_wait(bystander), SIGKILL);
}

static void signals_with_few_descriptors(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 0, 0);
    for (int i = 0; i < 20; i++)
        task_start(id, work_sleep);
    await_members(id, 20);
    struct rlimit usual, few;
    getrlimit(RLIMIT_NOFILE, &usual);
    few = usual;
    few.rlim_cur = dup(STDERR_FILENO);
    close(few.rlim_cur);
    few.rlim_cur += 4;
    setrlimit(RLIMIT_NOFILE, &few);
    size_t signalled = cgroup_signal(id, SIGTERM);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(signalled, 20);
}

/* Sixteen processes, each of which keeps handing over to a child, a bounded number of times. */
static void work_fork_bomb(void)
{
    for (int doubling = 0; doubling < 4; doubling++)
        if (fork() < 0)
            _exit(1);
    for (int handover = 0; handover < 100; handover++)
        if (fork() > 0)
            _exit(0);
    work_sleep();
}

static void purges_a_fork_bomb(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, GIB, 0);
    task_start(id, work_fork_bomb);
    await_members(id, 8);
    purge_step(id);
    assert_works(cgroup_remove(id, &err));
}

static void work_hold_memory(void)
{
    touch_memory(128 * MIB);
    raise(SIGSTOP);
}

static void purge_waits_out_a_slow_exit(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 0, 0);
    pid_t pid = task_start(id, work_hold_memory);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    kill(pid, SIGKILL);
    purge_step(id);
    assert_works(cgroup_remove(id, &err));
    purge_step(id);
}

static pid_t start_frozen(struct step_id id)
{
    pid_t pid = task_start(id, work_hold_memory);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    cgroup_tree.backend->freeze(id, true);
    return pid;
}

static void a_purge_thaws_what_a_killer_left_frozen(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 0, 0);
    pid_t pid = start_frozen(id);
    purge_step(id);
    assert_int_equal(task_wait(pid), SIGKILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(signals_only_its_own_step),
        NODE_TEST(signals_with_few_descriptors),
        NODE_TEST(purges_a_fork_bomb),
        NODE_TEST(purge_waits_out_a_slow_exit),
        NODE_TEST(a_purge_thaws_what_a_killer_left_frozen),
    };
    return cmocka_run_group_tests_name("cgroup kill", tests, test_node_setup, test_node_teardown);
}
