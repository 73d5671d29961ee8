/* A system call that fails must not read as a process that is gone, or a cgroup that is empty. */
#include "cgroup/cgroupfs.h"
#include "cgroup/events.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/process.h"
#include "tests/helpers/refuse_call.h"
#include "tests/unit/support/test_node.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static struct step_id id;
static pid_t member; /* in a cgroup beneath the step's, so that only a full walk finds it */
static uint64_t start_time;

static void make_busy_step(void)
{
    id = make_step(1, 0, 0, 0);
    member = task_start(id, work_sleep);
    await_members(id, 1);
    assert_return_code(process_start_time(member, &start_time), errno);
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *nested = xasprintf("%s/nested", step);
    assert_works(cgroupfs_make(nested, &err));
    assert_works(cgroupfs_write_number(nested, "cgroup.procs", member, &err));
}

/* A filter cannot be taken off, so the check runs in a child. */
static void assert_without(unsigned call, bool (*holds)(void))
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(refuse_call(call) < 0 || !holds());
    assert_int_equal(task_wait(pid), 0);
}

static bool listing_fails(void)
{
    AUTO_FREE pid_t *pids = NULL;
    struct err err;
    return cgroup_members(id, &pids, &err) == -1 && err.code == ENOSYS;
}

static bool listing_is_whole(void)
{
    AUTO_FREE pid_t *pids = NULL;
    struct err err;
    return cgroup_members(id, &pids, &err) == 1 ? pids[0] == member : listing_fails();
}

static bool signal_fails(void)
{
    return cgroup_signal(id, SIGCONT) == -1;
}

static bool counting_fails(void)
{
    struct cgroup_usage usage;
    struct err err;
    return cgroup_read_usage(id, &usage, &err) == -1 && err.code == ENOSYS &&
           cgroup_job_limit_hits(id, &usage.job_limit_hits, &err) == -1;
}

static bool member_is_not_gone(void)
{
    return process_open(member, start_time) == -1 && errno == ENOSYS;
}

static bool lock_is_not_free(void)
{
    return process_open_lock_holder("/proc/self/exe") == -1 && errno == ENOSYS;
}

static void a_refused_call_is_an_error(UNUSED void **state)
{
    make_busy_step();
    assert_without(SYS_newfstatat, listing_is_whole);
    assert_without(SYS_getdents64, listing_fails);
    assert_without(SYS_read, listing_fails);
    assert_without(SYS_read, counting_fails);
    assert_without(SYS_getdents64, signal_fails);
    assert_without(SYS_pidfd_open, signal_fails);
    assert_without(SYS_pidfd_send_signal, signal_fails);
    assert_without(SYS_pidfd_open, member_is_not_gone);
    assert_without(SYS_openat, member_is_not_gone);
    assert_without(SYS_openat, lock_is_not_free);
    assert_without(SYS_fcntl, lock_is_not_free);
}

static void what_is_gone_is_said_to_be(UNUSED void **state)
{
    make_busy_step();
    assert_true(process_open(member, start_time + 1) == -1 && errno == ESRCH);
    purge_step(id);
    task_wait(member);
    assert_true(process_open(member, start_time) == -1 && errno == ESRCH);
    assert_true(process_open_lock_holder("/proc/self/exe") == -1 && errno == ESRCH);
    assert_true(process_open_lock_holder("/no/such/file") == -1 && errno == ESRCH);
    assert_works(cgroup_remove(id, &err));
    assert_int_equal(cgroup_signal(id, SIGKILL), 0);
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void a_purge_with_no_descriptors_waits(UNUSED void **state)
{
    make_busy_step();
    int calls = 0;
    struct ev_loop *loop = ev_loop_new(0);
    struct cgroup_purge *purge = cgroup_purge_start(loop, id, count_call, &calls);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
    ev_run(loop, EVRUN_ONCE);
    setrlimit(RLIMIT_NOFILE, &usual);
    int early_calls = calls;
    while (!calls)
        ev_run(loop, EVRUN_ONCE);
    cgroup_purge_free(purge);
    ev_loop_destroy(loop);
    assert_int_equal(early_calls, 0);
    assert_int_equal(task_wait(member), SIGKILL);
}

static void exit_if_a_member(void)
{
    AUTO_FREE pid_t *pids = NULL;
    struct err err;
    _exit(cgroup_members(id, &pids, &err) == 1 && pids[0] == getpid() ? 7 : 1);
}

static void a_killed_cgroup_takes_new_processes(UNUSED void **state)
{
    make_busy_step();
    purge_step(id);
    assert_int_equal(task_wait(member), SIGKILL);
    assert_int_equal(task_wait(task_start(id, exit_if_a_member)), 7 << 8);
}

static void stale_parts_do_not_add_up(UNUSED void **state)
{
    struct cgroup_fill fill = { .shared = 70 * MIB, .anonymous = 8 * MIB, .kernel = MIB };
    assert_true(cgroup_fill_adds_up(&fill, 80 * MIB, 80 * MIB));
    assert_true(cgroup_fill_adds_up(&fill, 100 * MIB, 70 * MIB));
    assert_false(cgroup_fill_adds_up(&fill, 10 * MIB, 10 * MIB));
    fill.shared = 9 * MIB;
    assert_false(cgroup_fill_adds_up(&fill, 80 * MIB, 80 * MIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_refused_call_is_an_error),
        NODE_TEST(what_is_gone_is_said_to_be),
        NODE_TEST(a_purge_with_no_descriptors_waits),
        NODE_TEST(a_killed_cgroup_takes_new_processes),
        cmocka_unit_test(stale_parts_do_not_add_up),
    };
    return cmocka_run_group_tests_name("cgroup faults", tests, test_node_setup, test_node_teardown);
}
