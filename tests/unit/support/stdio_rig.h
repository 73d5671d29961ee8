/* A relay, its srun and its descriptor store in one loop. The test plays the tasks. */
#pragma once

#include "tests/unit/support/stdio_peer.h"

enum {
    RIG_TASKS = 2,
    RIG_SLOTS = 32,
};

struct stdio_rig {
    struct ev_loop *loop;
    struct stdio_peer srun;
    struct relay_task tasks[RIG_TASKS]; /* global ids 0 and 5, everything through srun */
    struct relay_plan plan;
    struct relay_owner owner;
    struct relay *relay;
    int fds[RIG_TASKS][3]; /* the tasks' ends, non-blocking */
    int held[RIG_SLOTS];
    bool store_stopped; /* releases are ignored */

    bool connected, vanished, finished, flushed[RIG_TASKS];
    struct err failure;
};

extern struct stdio_rig rig;

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)
#define RUN_UNTIL(condition)                                                                       \
    while (!(condition))                                                                           \
    rig_turn()

int rig_set_up(void **state);
int rig_tear_down(void **state);

/* One turn of the loop. It ends soon even if nothing happens, as the tasks' ends are not watched.
 */
void rig_turn(void);

/* Skips the test where the relay cannot work. */
void rig_need_tcp_counters(void);

/* Starts the relay with rig.plan, and waits until srun is greeted. */
void rig_start(void);
void rig_begin_finish(void);
void rig_finish(void);

void task_writes(int task, int fd, const char *text);
/* Reads to the end of the task's stdin, and expects `text`. */
void task_reads(int task, const char *text);
/* Waits until `got` is as long as `text`, and compares. */
void expect_text(const struct byte_queue *got, const char *text);
