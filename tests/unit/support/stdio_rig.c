/* The relay tests' fixture. */
#include "tests/unit/support/stdio_rig.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

struct stdio_rig rig;

static void hold(UNUSED void *context, uint32_t slot, int fd)
{
    assert_in_range(slot, 0, RIG_SLOTS - 1);
    close_fd(&rig.held[slot]);
    rig.held[slot] = dup(fd);
}

static void release(UNUSED void *context, uint32_t slot)
{
    if (!rig.store_stopped)
        close_fd(&rig.held[slot]);
}

static void on_connected(UNUSED void *context, const struct err *failure)
{
    assert_false(rig.connected);
    rig.connected = true;
    if (failure)
        rig.failure = *failure;
}

static void on_vanished(UNUSED void *context)
{
    assert_false(rig.vanished);
    rig.vanished = true;
}

static void on_flushed(UNUSED void *context, uint32_t task)
{
    rig.flushed[task] = true;
}

static void on_finished(UNUSED void *context)
{
    rig.finished = true;
    relay_free(TAKE(rig.relay));
}

int rig_set_up(UNUSED void **state)
{
    signal(SIGPIPE, SIG_IGN);
    alarm(120); /* a hang fails */
    rig = (struct stdio_rig){
        .loop = ev_loop_new(0),
        .tasks = { { 0, { RELAY_SRUN, RELAY_SRUN, RELAY_SRUN } },
                   { 5, { RELAY_SRUN, RELAY_SRUN, RELAY_SRUN } } },
        .plan = { .tasks = rig.tasks, .task_count = RIG_TASKS, .uid = getuid() },
        .owner = { NULL, { hold, release }, on_connected, on_vanished, on_flushed },
    };
    memset(rig.fds, -1, sizeof(rig.fds));
    memset(rig.held, -1, sizeof(rig.held));
    stdio_peer_listen(&rig.srun, rig.loop);
    rig.plan.srun = rig.srun.contact;
    return 0;
}

int rig_tear_down(UNUSED void **state)
{
    if (rig.relay)
        relay_free(rig.relay);
    stdio_peer_free(&rig.srun);
    for (int i = 0; i < RIG_TASKS * 3; i++)
        close_fd(&rig.fds[i / 3][i % 3]);
    for (int slot = 0; slot < RIG_SLOTS; slot++) {
        assert_true(rig.store_stopped || rig.held[slot] < 0);
        close_fd(&rig.held[slot]);
    }
    ev_loop_destroy(rig.loop);
    return 0;
}

static void on_tick(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
}

void rig_turn(void)
{
    static ev_timer tick;
    ev_timer_init(&tick, on_tick, 0.001, 0);
    ev_timer_start(rig.loop, &tick);
    ev_run(rig.loop, EVRUN_ONCE);
    ev_timer_stop(rig.loop, &tick);
}

void rig_need_tcp_counters(void)
{
    struct tcp_info info;
    socklen_t size = sizeof(info);
    assert_return_code(getsockopt(rig.srun.listener.fd, IPPROTO_TCP, TCP_INFO, &info, &size),
                       errno);
    if (size < sizeof(info)) {
        print_message("skipped: TCP_INFO is cut short, as under qemu-user\n");
        skip();
    }
}

void rig_start(void)
{
    rig_need_tcp_counters();
    struct err err;
    rig.relay = relay_start(rig.loop, &rig.plan, &rig.owner, &err);
    assert_non_null(rig.relay);
    for (int task = 0; task < RIG_TASKS; task++) {
        int fds[3];
        relay_child_fds(rig.relay, task, fds);
        for (int number = 0; number < 3; number++) {
            if (fds[number] < 0)
                continue;
            assert_false(fcntl(fds[number], F_GETFL) & O_NONBLOCK);
            assert_int_equal(fcntl(fds[number], F_GETFD), FD_CLOEXEC);
            rig.fds[task][number] = dup(fds[number]);
        }
        for (int number = 0; number < 3; number++)
            fcntl(fds[number], F_SETFL, O_NONBLOCK);
        relay_task_forked(rig.relay, task);
    }
    assert_false(rig.connected);
    RUN_UNTIL(rig.connected && rig.srun.greeted);
    assert_string_equal(rig.failure.text, "");
}

void rig_begin_finish(void)
{
    relay_finish(rig.relay, on_finished);
}

void rig_finish(void)
{
    rig_begin_finish();
    RUN_UNTIL(rig.finished);
}

void task_writes(int task, int fd, const char *text)
{
    assert_int_equal(write(rig.fds[task][fd], text, strlen(text)), strlen(text));
}

void task_reads(int task, const char *text)
{
    struct byte_queue got = { 0 };
    char buffer[64 * KIB];
    for (ssize_t size; (size = read(rig.fds[task][0], buffer, sizeof(buffer))) != 0; rig_turn())
        queue_add(&got, buffer, MAX(size, 0));
    queue_add(&got, "", 1);
    assert_string_equal((char *)got.data, text);
    queue_clear(&got);
}

void expect_text(const struct byte_queue *got, const char *text)
{
    size_t size = strlen(text);
    RUN_UNTIL(got->size >= size);
    assert_int_equal(got->size, size);
    assert_memory_equal(got->data, text, size);
}
