/* The witness's account of real OOM kills: who died, and by whose limit. */
#include "cgroup/cgroupfs.h"
#include "cgroup/tree.h"
#include "cgroup/witness.h"
#include "cgroup/witness_pins.h"
#include "common/alloc.h"
#include "common/file.h"
#include "tests/unit/support/test_node.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define LIMIT (32 * MIB)

static size_t count_victims(struct step_id id)
{
    struct witness_victim victims[WITNESS_MAX_VICTIMS];
    return witness_victims(id, victims);
}

/* The process must be the step's newest victim, and the witness must agree with the counter. */
static struct witness_victim assert_victim(struct step_id id, pid_t pid, enum oom_cause cause)
{
    assert_int_equal(task_wait(pid), SIGKILL);
    uint64_t kills = 0;
    assert_works(cgroup_read_oom_kills(id, WHOLE_STEP, &kills, &err));
    struct witness_victim victims[WITNESS_MAX_VICTIMS];
    assert_true(kills > 0);
    assert_int_equal(witness_victims(id, victims), kills);
    struct witness_victim newest = victims[kills - 1];
    assert_int_equal(newest.pid, pid);
    assert_string_equal(newest.comm, "hog");
    assert_int_equal(newest.cause, cause);
    return newest;
}

static void assert_hog_dies_by(struct step_id id, enum oom_cause cause)
{
    assert_victim(id, task_start(id, work_hog), cause);
}

static void names_the_victim(UNUSED void **state)
{
    need_witness();
    struct step_id id = make_step(1, 0, LIMIT, 0), sibling = make_step(1, 1, LIMIT, 0);
    struct witness_victim victim = assert_victim(id, task_start(id, work_hog), OOM_CAUSE_JOB);
    assert_in_range(victim.resident, LIMIT / 2, 4 * LIMIT);
    assert_int_equal(count_victims(sibling), 0);
}

static void tells_whose_limit_time_after_time(UNUSED void **state)
{
    need_witness();
    struct step_id tight = make_step(1, 0, 2 * LIMIT, LIMIT), loose = make_step(1, 1, 2 * LIMIT, 0);
    for (int round = 0; round < 2; round++) {
        assert_hog_dies_by(tight, OOM_CAUSE_STEP);
        assert_hog_dies_by(loose, OOM_CAUSE_JOB);
    }
    limit_cgroup(cgroup_tree.home[MEMORY], LIMIT / 2);
    assert_hog_dies_by(tight, OOM_CAUSE_PARENT);
    assert_hog_dies_by(make_step(1, 2, 2 * LIMIT, 0), OOM_CAUSE_PARENT);
    limit_cgroup(cgroup_tree.home[MEMORY], 0);
    assert_hog_dies_by(loose, OOM_CAUSE_JOB);
    assert_hog_dies_by(make_step(2, 0, LIMIT, 0), OOM_CAUSE_JOB);
}

static void finds_the_step_above_a_nested_victim(UNUSED void **state)
{
    need_witness();
    struct step_id id = make_step(1, 0, LIMIT, 0);
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    AUTO_FREE char *nested = xasprintf("%s/nested", step);
    struct test_task task = task_fork(id, work_hog);
    await_members(id, 1);
    assert_works(cgroupfs_make(nested, &err));
    assert_works(cgroupfs_write_number(nested, "cgroup.procs", task.pid, &err));
    task_release(&task);
    assert_victim(id, task.pid, OOM_CAUSE_JOB);
}

/* The kernel sends this SIGKILL just as the OOM killer does. */
static void work_exceed_cpu_limit(void)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){ 0, 0 });
    for (;;)
        getppid();
}

static void other_deaths_are_no_victims(UNUSED void **state)
{
    need_witness();
    struct step_id id = make_step(1, 0, LIMIT, 0);
    assert_hog_dies_by(id, OOM_CAUSE_JOB);
    assert_int_equal(task_wait(task_start(id, work_exceed_cpu_limit)), SIGKILL);
    task_start(id, work_sleep);
    await_members(id, 1);
    purge_step(id);
    assert_int_equal(count_victims(id), 1);
}

static void keeps_the_first_victims(UNUSED void **state)
{
    need_witness();
    struct step_id id = make_step(1, 0, 8 * MIB, 0);
    for (int i = 0; i < WITNESS_MAX_VICTIMS; i++)
        assert_hog_dies_by(id, OOM_CAUSE_JOB);
    assert_int_equal(task_wait(task_start(id, work_hog)), SIGKILL);
    assert_int_equal(count_victims(id), WITNESS_MAX_VICTIMS);
}

static int open_pin(const char *pattern)
{
    AUTO_FREE char *folder = witness_folder(test_node);
    AUTO_FREE char *path = xasprintf("%s/%s", folder, pattern);
    glob_t found;
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    int fd = bpf_obj_get(found.gl_pathv[0]);
    globfree(&found);
    assert_return_code(fd, errno);
    return fd;
}

static void old_and_new_programs_count_a_victim_once(UNUSED void **state)
{
    need_witness();
    struct step_id id = make_step(1, 0, LIMIT, 0);
    assert_hog_dies_by(id, OOM_CAUSE_JOB);
    AUTO_CLOSE int old_program_stays = open_pin("link_drover_kill*");
    assert_works(load_whole_witness(&err));
    assert_works(witness_add_step(id, &err));
    assert_hog_dies_by(id, OOM_CAUSE_JOB);
}

static void counts_go_with_their_cgroup(UNUSED void **state)
{
    need_witness();
    struct step_id id = make_step(1, 0, LIMIT, 0);
    assert_hog_dies_by(id, OOM_CAUSE_JOB);
    AUTO_CLOSE int counts = open_pin("counts");
    AUTO_FREE char *step = tree_step_path(MEMORY, id);
    struct stat status;
    assert_return_code(stat(step, &status), errno);
    uint64_t key = status.st_ino, value[2];
    assert_int_equal(bpf_map_lookup_elem(counts, &key, value), 0);
    assert_works(cgroup_remove(id, &err));
    assert_true(bpf_map_lookup_elem(counts, &key, value) < 0 && errno == ENOENT);
    assert_int_equal(count_victims(id), 1);
    witness_forget(id);
    assert_int_equal(count_victims(id), 0);
}

static void work_exhaust_machine(void)
{
    struct err err;
    file_write(AT_FDCWD, "/proc/self/oom_score_adj", "1000", &err);
    prctl(PR_SET_NAME, "hog");
    for (;;)
        touch_memory(256 * MIB);
}

/* Earlier kills by the job's limit and by a parent's must not take the blame. */
static void tells_a_machine_wide_oom(UNUSED void **state)
{
    if (!getenv("DROVER_TEST_NODE_OOM"))
        skip_because("it exhausts the machine: set DROVER_TEST_NODE_OOM=1 in a disposable guest");
    need_witness();
    struct step_id id = make_step(1, 0, 2 * LIMIT, 0);
    assert_hog_dies_by(id, OOM_CAUSE_JOB);
    limit_cgroup(cgroup_tree.home[MEMORY], LIMIT);
    assert_hog_dies_by(id, OOM_CAUSE_PARENT);
    limit_cgroup(cgroup_tree.home[MEMORY], 0);
    id = make_step(1, 1, 1024 * GIB, 0);
    assert_victim(id, task_start(id, work_exhaust_machine), OOM_CAUSE_NODE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(names_the_victim),
        NODE_TEST(tells_whose_limit_time_after_time),
        NODE_TEST(finds_the_step_above_a_nested_victim),
        NODE_TEST(other_deaths_are_no_victims),
        NODE_TEST(keeps_the_first_victims),
        NODE_TEST(old_and_new_programs_count_a_victim_once),
        NODE_TEST(counts_go_with_their_cgroup),
        NODE_TEST(tells_a_machine_wide_oom),
    };
    return cmocka_run_group_tests_name("witness oom", tests, test_node_setup, test_node_teardown);
}
