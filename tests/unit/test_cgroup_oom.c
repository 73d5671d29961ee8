/* The counters, under real OOM kills and under what only looks like one. */
#include "cgroup/cgroupfs.h"
#include "cgroup/events.h"
#include "cgroup/tree.h"
#include "common/alloc.h"
#include "common/file.h"
#include "tests/unit/support/test_node.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <time.h>

#define CACHE_FOLDER "/var/tmp"

static struct cgroup_usage usage_of(struct step_id id)
{
    struct cgroup_usage usage;
    assert_works(cgroup_read_usage(id, &usage, &err));
    return usage;
}

static void counts_a_kill_in_the_victims_step_only(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 32 * MIB, 0), sibling = make_step(1, 1, 32 * MIB, 0);
    assert_int_equal(task_wait(task_start(id, work_hog)), SIGKILL);
    struct cgroup_usage usage = usage_of(id);
    assert_int_equal(usage.oom_kills, 1);
    assert_int_equal(usage.step_limit_hits, 0);
    assert_true(usage.job_limit_hits > 0);
    assert_int_equal(usage_of(sibling).oom_kills, 0);
}

static void counts_a_kill_beneath_the_step(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 64 * MIB, 32 * MIB);
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *nested = xasprintf("%s/nested", step);
    struct test_task task = task_fork(id, work_hog);
    await_members(id, 1);
    assert_works(cgroupfs_make(nested, &err));
    assert_works(cgroupfs_write_number(nested, "cgroup.procs", task.pid, &err));
    task_release(&task);
    assert_int_equal(task_wait(task.pid), SIGKILL);
    assert_int_equal(usage_of(id).oom_kills, 1);
    assert_true(usage_of(id).step_limit_hits > 0);
}

static void work_fill_cache(void)
{
    static char block[256 * KIB];
    int file = open(CACHE_FOLDER, O_TMPFILE | O_WRONLY, 0600);
    for (size_t written = 0; written < 96 * MIB; written += sizeof block)
        if (write_all(file, block, sizeof block) < 0 ||
            (written % (4 * MIB) == 0 && fdatasync(file) < 0))
            _exit(1);
}

static void reclaim_and_sigkill_are_no_oom(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 32 * MIB, 0);
    struct statfs disk;
    if (statfs(CACHE_FOLDER, &disk) < 0 || disk.f_type == TMPFS_MAGIC)
        skip_because(CACHE_FOLDER " is not on a disk");
    assert_int_equal(task_wait(task_start(id, work_fill_cache)), 0);
    pid_t killed = task_start(id, work_sleep);
    kill(killed, SIGKILL);
    assert_int_equal(task_wait(killed), SIGKILL);
    assert_true(usage_of(id).job_limit_hits > 0);
    assert_int_equal(usage_of(id).oom_kills, 0);
}

static void work_use_memory_and_time(void)
{
    touch_memory(24 * MIB);
    while (clock() < CLOCKS_PER_SEC / 20)
        continue;
    raise(SIGSTOP);
}

static void reports_usage(UNUSED void **state)
{
    struct step_id id = make_step(1, 0, 64 * MIB, 0);
    pid_t pid = task_start(id, work_use_memory_and_time);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    struct cgroup_usage usage = usage_of(id);
    /* The kernel folds its per-CPU statistics in lazily. */
    for (; usage.resident < 20 * MIB; usleep(1000))
        usage = usage_of(id);
    assert_in_range(usage.memory, 24 * MIB, 64 * MIB);
    assert_in_range(usage.resident, 20 * MIB, usage.memory);
    assert_true(usage.peak == 0 || usage.peak >= 24 * MIB);
    assert_true(usage.user_us + usage.system_us >= 25000);
}

struct watcher {
    struct step_id id;
    struct oom_watch *watch;
    int cues;
};

static void stop_at_first_kill(void *context)
{
    struct watcher *watcher = context;
    watcher->cues++;
    if (usage_of(watcher->id).oom_kills > 0)
        oom_watch_free(TAKE(watcher->watch));
}

static void watch_is_quiet_until_a_kill(UNUSED void **state)
{
    struct watcher watcher = { .id = make_step(1, 0, 32 * MIB, 0) };
    struct err err;
    struct ev_loop *loop = ev_loop_new(0);
    watcher.watch = oom_watch_start(loop, watcher.id, stop_at_first_kill, &watcher, &err);
    assert_non_null(watcher.watch);
    ev_run(loop, EVRUN_NOWAIT);
    ev_run(loop, EVRUN_NOWAIT);
    assert_int_equal(watcher.cues, 0);

    pid_t pid = task_start(watcher.id, work_hog);
    ev_run(loop, 0);
    assert_null(watcher.watch);
    assert_int_equal(task_wait(pid), SIGKILL);
    ev_loop_destroy(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(counts_a_kill_in_the_victims_step_only),
        NODE_TEST(counts_a_kill_beneath_the_step),
        NODE_TEST(reclaim_and_sigkill_are_no_oom),
        NODE_TEST(reports_usage),
        NODE_TEST(watch_is_quiet_until_a_kill),
    };
    return cmocka_run_group_tests_name("cgroup oom", tests, test_node_setup, test_node_teardown);
}
