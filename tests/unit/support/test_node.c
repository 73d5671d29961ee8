/* A node for tests of cgroups and the witness. */
#include "tests/unit/support/test_node.h"

#include "cgroup/cgroupfs.h"
#include "cgroup/events.h"
#include "cgroup/tree.h"
#include "cgroup/witness.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Ends a test program that hangs. */
enum {
    TIMEOUT_SECONDS = 900
};

char test_node[64], test_run_dir[64];
static const char *no_cgroups;
static bool has_private_bpffs;

int test_node_setup(UNUSED void **state)
{
    if (geteuid() != 0 || unshare(CLONE_NEWNS) < 0) {
        no_cgroups = "cgroups and a mount namespace need root";
        return 0;
    }
    alarm(TIMEOUT_SECONDS);
    assert_return_code(prctl(PR_SET_CHILD_SUBREAPER, 1), errno);
    assert_return_code(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), errno);
    has_private_bpffs = mount("bpf", "/sys/fs/bpf", "bpf", 0, NULL) == 0;
    snprintf(test_node, sizeof test_node, "test.%d", getpid());
    strcpy(test_run_dir, "/tmp/drover-test-XXXXXX");
    assert_non_null(mkdtemp(test_run_dir));
    assert_works(cgroup_tree_create(test_node, test_run_dir, TEST_SITE, &err));
    return 0;
}

int test_node_teardown(UNUSED void **state)
{
    if (no_cgroups)
        return 0;
    witness_unload(test_node);
    cgroup_tree_remove(test_run_dir);
    return rmdir(test_run_dir);
}

size_t steps_in(ssize_t (*list)(struct step_id **, struct err *), struct step_id **ids)
{
    ssize_t count;
    assert_works(count = list(ids, &err));
    return count;
}

int test_node_sweep(UNUSED void **state)
{
    AUTO_FREE struct step_id *ids = NULL;
    for (size_t left = no_cgroups ? 0 : steps_in(cgroup_list, &ids); left-- > 0;) {
        struct err more_steps;
        purge_step(ids[left]);
        assert_works(cgroup_remove(ids[left], &err));
        cgroup_remove_job(ids[left], &more_steps);
        witness_forget(ids[left]);
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    return 0;
}

void skip_because(const char *reason)
{
    print_message("skipped: %s\n", reason);
    skip();
}

void need_cgroups(void)
{
    if (no_cgroups)
        skip_because(no_cgroups);
}

int load_whole_witness(struct err *err)
{
    for (enum witness_half half = 0; half < WITNESS_HALVES; half++)
        if (witness_load(test_node, half, err) < 0)
            return -1;
    return 0;
}

void need_witness(void)
{
    need_cgroups();
    if (witness_present())
        return;
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0 || !has_private_bpffs)
        skip_because("the kernel has no BTF or no bpffs");
    struct err err;
    if (load_whole_witness(&err) == 0)
        return;
    if (err.code == EPERM)
        skip_because(err.text);
    fail_msg("%s", err.text);
}

struct cgroup_limits limit_of(uint64_t bytes)
{
    return (struct cgroup_limits){ .memory = bytes, .memory_and_swap = bytes, .swappiness = -1 };
}

struct step_id make_step(uint32_t job, uint32_t step, uint64_t job_limit, uint64_t step_limit)
{
    need_cgroups();
    struct step_id id = { .job = job, .step = step };
    struct cgroup_limits outer = limit_of(job_limit), inner = limit_of(step_limit);
    assert_works(cgroup_create(id, &outer, &inner, &err));
    assert_works(witness_add_step(id, &err));
    return id;
}

void limit_cgroup(const char *cgroup, uint64_t bytes)
{
    bool v1 = cgroup_tree_version() == 1;
    const char *memory = v1 ? "memory.limit_in_bytes" : "memory.max";
    const char *swap = v1 ? "memory.memsw.limit_in_bytes" : "memory.swap.max";
    if (bytes) {
        assert_works(cgroupfs_write_number(cgroup, memory, bytes, &err));
        assert_works(cgroupfs_write_swap_limit(cgroup, swap, v1 ? bytes : 0, &err));
    } else {
        struct err unaccounted;
        cgroupfs_write(cgroup, swap, v1 ? "-1" : "max", &unaccounted);
        assert_works(cgroupfs_write(cgroup, memory, v1 ? "-1" : "max", &err));
    }
}

struct test_task task_fork(struct step_id id, workload *work)
{
    int gate[2];
    assert_return_code(pipe2(gate, O_CLOEXEC), errno);
    pid_t pid;
    assert_works(pid = cgroup_fork(id, 0, &err));
    if (pid > 0) {
        close(gate[0]);
        return (struct test_task){ pid, gate[1] };
    }
    struct err err;
    char go;
    close(gate[1]);
    if (cgroup_finish_join(id, 0, &err) < 0 || read(gate[0], &go, 1) != 1)
        _exit(99);
    signal(SIGSEGV, SIG_DFL); /* cmocka catches it */
    work();
    _exit(0);
}

void task_release(struct test_task *task)
{
    assert_int_equal(write(task->gate, "", 1), 1);
    close_fd(&task->gate);
}

pid_t task_start(struct step_id id, workload *work)
{
    struct test_task task = task_fork(id, work);
    task_release(&task);
    return task.pid;
}

int task_wait(pid_t pid)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

void purge_step(struct step_id id)
{
    bool empty = false;
    struct ev_loop *loop = ev_loop_new(0);
    struct cgroup_purge *purge = cgroup_purge_start(loop, id, set_flag, &empty);
    assert_false(empty);
    while (!empty)
        ev_run(loop, EVRUN_ONCE);
    cgroup_purge_free(purge);
    ev_loop_destroy(loop);
}

void await_members(struct step_id id, size_t count)
{
    for (;; usleep(1000)) {
        AUTO_FREE pid_t *pids = NULL;
        ssize_t found;
        assert_works(found = cgroup_members(id, &pids, &err));
        if ((size_t)found >= count)
            return;
    }
}

void work_sleep(void)
{
    for (;;)
        pause();
}

void touch_memory(size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    volatile char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    for (size_t at = 0; at < bytes; at += 4 * KIB)
        memory[at] = 1;
}

void work_hog(void)
{
    prctl(PR_SET_NAME, "hog");
    touch_memory(256 * MIB);
}
