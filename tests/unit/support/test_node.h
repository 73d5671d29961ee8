/* A node for tests of cgroups and the witness: real cgroups, a private bpffs, and workloads. */
#pragma once

#include "cgroup/cgroup.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* These name the node of this process. */
extern char test_node[64], test_run_dir[64];
#define TEST_SITE ((struct cgroup_site){ true, "system.slice" })

/* Group fixtures. Without root they do nothing, and need_cgroups skips the test. */
int test_node_setup(void **state);
int test_node_teardown(void **state);
/* Kills and removes whatever a test has left. */
int test_node_sweep(void **state);
#define NODE_TEST(test) cmocka_unit_test_teardown(test, test_node_sweep)

void need_cgroups(void);
void skip_because(const char *reason);

/* Fails with the error's text unless `call`, which uses `err`, returns 0 or more. */
#define assert_works(call)                                                                         \
    do {                                                                                           \
        struct err err;                                                                            \
        if ((call) < 0)                                                                            \
            fail_msg("%s", err.text);                                                              \
    } while (0)

/* A limit on memory that swap does not get round; 0 for none. */
struct cgroup_limits limit_of(uint64_t bytes);
struct step_id make_step(uint32_t job, uint32_t step, uint64_t job_limit, uint64_t step_limit);
/* The same limit, on any cgroup. */
void limit_cgroup(const char *cgroup, uint64_t bytes);

/* What cgroup_list or witness_list gives, which must work. */
size_t steps_in(ssize_t (*list)(struct step_id **, struct err *), struct step_id **ids);

typedef void workload(void);

/* A child in the step's cgroup that has not yet begun its work. It exits 0 if that returns. */
struct test_task {
    pid_t pid;
    int gate;
};

struct test_task task_fork(struct step_id id, workload *work);
void task_release(struct test_task *task);
pid_t task_start(struct step_id id, workload *work);
/* The wait status. */
int task_wait(pid_t pid);

/* Kills the step's processes, and returns when the purge says that they are gone. */
void purge_step(struct step_id id);
void await_members(struct step_id id, size_t count);

void work_sleep(void);
/* Names itself "hog" and touches 256 MiB. */
void work_hog(void);
void touch_memory(size_t bytes);

/* Loads the witness on a private bpffs, or skips the test if the kernel does not allow BPF. */
void need_witness(void);
int load_whole_witness(struct err *err);
