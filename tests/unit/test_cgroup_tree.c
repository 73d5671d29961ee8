/* Making, finding and removing real cgroups. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "tests/unit/support/test_node.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static size_t count_steps(void)
{
    AUTO_FREE struct step_id *ids = NULL;
    return steps_in(cgroup_list, &ids);
}

static pid_t first_member(const char *cgroup)
{
    uint64_t pid;
    assert_works(cgroupfs_number(cgroup, "cgroup.procs", NULL, &pid, &err));
    return (pid_t)pid;
}

static void lists_and_removes_steps(UNUSED void **state)
{
    struct step_id batch = make_step(42, STEP_BATCH, 64 * MIB, 0);
    struct step_id first = make_step(42, 0, 64 * MIB, 32 * MIB);
    make_step(42, 0, 128 * MIB, 96 * MIB); /* again, even with higher limits */
    assert_int_equal(count_steps(), 2);

    struct err refusal;
    assert_works(cgroup_remove(first, &err));
    assert_works(cgroup_remove(first, &err));
    assert_int_equal(cgroup_remove_job(batch, &refusal), -1);
    assert_int_equal(refusal.code, EBUSY);
    struct cgroup_usage usage;
    assert_int_equal(cgroup_read_usage(first, &usage, &refusal), -1);
    assert_int_equal(refusal.code, ENOENT);
    assert_int_equal(cgroup_read_oom_kills(first, WHOLE_STEP, &usage.oom_kills, &refusal), -1);
    assert_int_equal(refusal.code, ENOENT);

    AUTO_FREE struct step_id *ids = NULL;
    assert_int_equal(steps_in(cgroup_list, &ids), 1);
    assert_memory_equal(ids, &batch, sizeof batch);
    assert_works(cgroup_remove(batch, &err));
    assert_int_equal(count_steps(), 0);
    AUTO_FREE char *job = tree_job_path(MEMORY, batch);
    assert_int_equal(access(job, F_OK), -1);
}

static void work_stop(void)
{
    raise(SIGSTOP);
}

static void keeps_a_cgroup_that_has_a_process(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 0, 0);
    pid_t pid = task_start(id, work_stop);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid); /* by now it has joined every hierarchy */
    struct err refusal;
    assert_int_equal(cgroup_remove(id, &refusal), -1);
    assert_int_equal(refusal.code, EBUSY);
    cgroup_tree_remove(test_run_dir);

    assert_works(cgroup_tree_create(test_node, test_run_dir, TEST_SITE, &err));
    assert_works(cgroup_tree_open(test_run_dir, &err));
    AUTO_FREE pid_t *pids = NULL;
    assert_int_equal(cgroup_members(id, &pids, &(struct err){ 0 }), 1);
    assert_int_equal(pids[0], pid);
}

static void removes_and_remakes_an_idle_tree(UNUSED void **state)
{
    need_cgroups();
    cgroup_tree_remove(test_run_dir);
    for (enum controller each = 0; each < N_CONTROLLERS; each++)
        assert_true(!cgroup_tree.home[each] || access(cgroup_tree.home[each], F_OK) < 0);
    struct err refusal;
    assert_int_equal(cgroup_tree_open(test_run_dir, &refusal), -1);
    assert_int_equal(cgroup_tree_create("../up", test_run_dir, TEST_SITE, &refusal), -1);
    assert_works(cgroup_tree_create(test_node, test_run_dir, TEST_SITE, &err));
    make_step(1, 0, 64 * MIB, 0);
}

static void exit_with_number_of_cores(void)
{
    cpu_set_t cores;
    memset(&cores, 0xff, sizeof cores);
    sched_setaffinity(0, sizeof cores, &cores);
    sched_getaffinity(0, sizeof cores, &cores);
    _exit(MIN(CPU_COUNT(&cores), 255));
}

static void confines_to_cores(UNUSED void **state)
{
    struct step_id unconfined = make_step(1, 0, 0, 0);
    if (WEXITSTATUS(task_wait(task_start(unconfined, exit_with_number_of_cores))) < 2)
        skip_because("there is only one core");
    AUTO_FREE char *core = xasprintf("%d", sched_getcpu());
    struct cgroup_limits all = limit_of(0), one = all;
    one.cpus = core;
    struct step_id by_job = { .job = 2 }, by_step = { .job = 3 };
    assert_works(cgroup_create(by_job, &one, &all, &err));
    assert_works(cgroup_create(by_step, &all, &one, &err));
    assert_int_equal(task_wait(task_start(by_job, exit_with_number_of_cores)), W_EXITCODE(1, 0));
    assert_int_equal(task_wait(task_start(by_step, exit_with_number_of_cores)), W_EXITCODE(1, 0));

    struct err refusal;
    one.cpus = "999999";
    assert_int_equal(cgroup_create(by_step, &all, &one, &refusal), -1);
    assert_int_equal(refusal.code, ENOTSUP);
    assert_non_null(strstr(refusal.text, "CPUs 999999"));
}

static void shepherd_enters_its_cgroup(UNUSED void **state)
{
    need_cgroups();
    int report[2];
    assert_return_code(pipe(report), errno);
    if (fork() == 0) {
        struct err err;
        pid_t self = cgroup_enter_shepherds(&err) == 0 ? getpid() : -1;
        if (write(report[1], &self, sizeof self) > 0 && self > 0)
            work_sleep();
        _exit(1);
    }
    pid_t shepherd;
    assert_int_equal(read(report[0], &shepherd, sizeof shepherd), sizeof shepherd);
    assert_true(shepherd > 0);
    AUTO_FREE char *cgroup = tree_shepherds_path();
    pid_t member = first_member(cgroup);
    cgroup_tree_remove(test_run_dir);
    kill(shepherd, SIGKILL);
    while (wait(NULL) != shepherd)
        continue;
    assert_int_equal(member, shepherd);
    assert_works(cgroup_tree_open(test_run_dir, &err));
}

static void scope_keeps_one_holder(UNUSED void **state)
{
    need_cgroups();
    if (!cgroup_tree.scope)
        skip_because("a scope is used only with systemd");
    struct step_id id = make_step(1, 0, 0, 0);
    task_start(id, work_sleep);
    AUTO_FREE char *leaf = xasprintf("%s/../../keeper", cgroup_tree.home[MEMORY]);
    pid_t holder = first_member(leaf);
    assert_true(holder > 0);
    assert_works(cgroup_tree_create(test_node, test_run_dir, TEST_SITE, &err));
    kill(holder, SIGKILL);
    task_wait(holder);
    assert_int_equal(first_member(leaf), 0);

    assert_works(cgroup_tree_create(test_node, test_run_dir, TEST_SITE, &err));
    assert_int_not_equal(first_member(leaf), 0);
    assert_int_equal(cgroup_signal(id, 0), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(lists_and_removes_steps),          NODE_TEST(keeps_a_cgroup_that_has_a_process),
        NODE_TEST(removes_and_remakes_an_idle_tree), NODE_TEST(confines_to_cores),
        NODE_TEST(shepherd_enters_its_cgroup),       NODE_TEST(scope_keeps_one_holder),
    };
    return cmocka_run_group_tests_name("cgroup tree", tests, test_node_setup, test_node_teardown);
}
