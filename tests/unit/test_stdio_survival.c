/*
 * Kills the relay at random instants while its tasks stream, and checks every line. This process
 * is srun and the descriptor store; each life of the relay is a child. A task is two processes: one
 * copies stdin to stdout, the other writes numbered lines to stderr.
 */
#include "tests/unit/support/stdio_rig.h"

#include "common/file.h"
#include "stepd/stdio/fd_store_socket.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

enum {
    KILLS = 250,
    LINE_MOST = 700,
    FAILED = 99,
};

static struct {
    _Atomic bool stop_writing, finish;
    _Atomic uint32_t lines[RIG_TASKS]; /* set when the writer is done */
} * shared;

static unsigned seed;
static int file = -1; /* for task 1's stderr, if that is labelled */
static int fifo = -1; /* its reading end, if it is a pipe */
static uint32_t lines_sent, lines_seen[RIG_TASKS][3];

/* ASan's usual 256 MiB of freed memory would make each fork slow. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=1";
}

/* Line `number` of every stream. */
static int make_line(char *out, uint32_t number)
{
    return sprintf(out, "%0*u\n", (int)(number * 2654435761U % (LINE_MOST - 20)), number);
}

static void copy_stdin(void)
{
    char buffer[5000]; /* so that writes end inside lines */
    for (ssize_t size; (size = read(0, buffer, sizeof(buffer))) > 0;)
        write_all(1, buffer, size);
}

static void write_lines(int task)
{
    static char buffer[100 * LINE_MOST];
    uint32_t number = 0;
    while (!shared->stop_writing) {
        size_t size = 0;
        for (int count = 1 + rand_r(&seed) % 100; count > 0; count--)
            size += make_line(buffer + size, number++);
        if (write_all(2, buffer, size / 2) < 0 || write_all(2, buffer + size / 2, size - size / 2))
            return;
    }
    shared->lines[task] = number;
}

static void fork_task(int task)
{
    int fds[3];
    relay_child_fds(rig.relay, task, fds);
    for (int writer = 0; writer < 2; writer++) {
        if (fork() != 0)
            continue;
        for (int number = 0; number < 3; number++)
            dup2(fds[number], number);
        closefrom(3);
        writer ? write_lines(task) : copy_stdin();
        _exit(0);
    }
    relay_task_forked(rig.relay, task);
}

static void on_finished(UNUSED void *context)
{
    _exit(0);
}

static void on_vanished(UNUSED void *context)
{
    _exit(FAILED);
}

/* A timer, since it fires in the middle of whatever the relay does, system calls included. */
static void die_within(long microseconds)
{
    timer_t timer;
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
    struct itimerspec when = { .it_value.tv_nsec = 1 + rand_r(&seed) % (1000 * microseconds) };
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0 || timer_settime(timer, 0, &when, NULL))
        _exit(FAILED);
}

static size_t list_held(struct relay_held *held)
{
    size_t count = 0;
    for (uint32_t slot = 0; slot < RIG_SLOTS; slot++)
        if (rig.held[slot] >= 0)
            held[count++] = (struct relay_held){ slot, dup(rig.held[slot]) };
    return count;
}

/* Each slot has a socket made beforehand, through which its descriptor reaches the parent. */
static int mailboxes[RIG_SLOTS][2];

static void mail(UNUSED void *context, uint32_t slot, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
    struct iovec byte = { "", 1 };
    struct msghdr message = { NULL, 0, &byte, 1, control, sizeof(control) };
    *(struct cmsghdr *)control = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
    memcpy(CMSG_DATA((struct cmsghdr *)control), &fd, sizeof(int));
    if (sendmsg(mailboxes[slot][1], &message, 0) < 0)
        _exit(FAILED);
}

static void live_first(struct ev_loop *loop)
{
    struct err err;
    rig.owner.store.hold = mail;
    rig.relay = relay_start(loop, &rig.plan, &rig.owner, &err);
    while (rig.relay && !rig.connected)
        ev_run(loop, EVRUN_NOWAIT);
    if (!rig.connected)
        _exit(FAILED);
    for (int task = 0; task < RIG_TASKS; task++)
        fork_task(task);
    if (file >= 0)
        relay_set_file(rig.relay, 1, 2, file);
    die_within(1000);
}

static void live_again(struct ev_loop *loop)
{
    struct err err;
    struct relay_held held[RIG_SLOTS];
    size_t count = list_held(held);
    bool broken;
    die_within(rand_r(&seed) % 4 ? 3000 : 300);
    rig.relay = relay_adopt(loop, &rig.plan, &rig.owner, held, count, &broken, &err);
    if (!rig.relay || broken)
        _exit(FAILED);
    if (shared->finish)
        relay_finish(rig.relay, on_finished);
}

static void check_lines(struct byte_queue *text, uint32_t *seen, const char *label)
{
    char line[LINE_MOST + 16];
    char *unlabelled = stpcpy(line, label);
    size_t at = 0;
    for (;; (*seen)++) {
        size_t size = strlen(label) + make_line(unlabelled, *seen);
        if (text->size - at < size)
            break;
        if (memcmp(text->data + at, line, size) != 0)
            fail_msg("line %u differs", *seen);
        at += size;
    }
    queue_drop_front(text, at);
}

static void check_file(void)
{
    static char buffer[256 * KIB];
    static off_t at;
    struct byte_queue *text = &rig.srun.text[5][0]; /* srun gets nothing of this kind */
    for (ssize_t size; (size = read(fifo, buffer, sizeof(buffer))) > 0;) {
        queue_add(text, buffer, size);
        check_lines(text, &lines_seen[1][2], "5: ");
    }
    for (ssize_t size; (size = pread(file, buffer, sizeof(buffer), at)) > 0; at += size) {
        queue_add(text, buffer, size);
        check_lines(text, &lines_seen[1][2], "5: ");
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, size);
    }
}

static void act_as_srun(void)
{
    char line[LINE_MOST];
    rig_turn();
    while (rig.srun.greeted && !shared->stop_writing && rig.srun.outlet.queue.size < 16 * KIB)
        stdio_peer_send(&rig.srun, STDIO_STDIN_OF_ALL, -1, line, make_line(line, lines_sent++));
    for (int task = 0; task < RIG_TASKS; task++)
        for (int kind = STDIO_STDOUT; kind <= STDIO_STDERR; kind++)
            check_lines(&rig.srun.text[rig.tasks[task].global_id][kind], &lines_seen[task][kind],
                        "");
}

/* Returns whether the relay finished before it was killed. */
static bool run_life(void (*live)(struct ev_loop *loop))
{
    seed = rand_r(&seed);
    pid_t pid = fork();
    assert_return_code(pid, errno);
    if (pid == 0) {
        struct ev_loop *loop = ev_loop_new(0);
        close(rig.srun.readable.fd);
        rig.owner.srun_vanished = on_vanished;
        live(loop);
        ev_run(loop, 0);
        _exit(FAILED);
    }
    int status;
    while (waitpid(pid, &status, WNOHANG) == 0)
        act_as_srun();
    assert_true(status == 0 || status == SIGKILL);
    if (file >= 0)
        check_file();
    return status == 0;
}

static void run_first_life(void)
{
    rig_need_tcp_counters();
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    lines_sent = 0;
    memset(lines_seen, 0, sizeof(lines_seen));
    for (int slot = 0; slot < RIG_SLOTS; slot++)
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, mailboxes[slot]), 0);
    run_life(live_first);
    for (int slot = 0; slot < RIG_SLOTS; slot++) {
        rig.held[slot] = fd_store_socket_copy_content(mailboxes[slot][0]);
        close(mailboxes[slot][0]);
        close(mailboxes[slot][1]);
    }
    RUN_UNTIL(rig.srun.greeted);
}

static void reap_tasks(void)
{
    while (wait(NULL) > 0)
        continue;
    munmap(shared, sizeof(*shared));
}

static bool all_lines_arrived(void)
{
    for (int task = 0; task < RIG_TASKS; task++)
        if (lines_seen[task][1] < lines_sent || shared->lines[task] == 0 ||
            lines_seen[task][2] < shared->lines[task])
            return false;
    return true;
}

static void survive(void)
{
    rig.store_stopped = true;
    run_first_life();
    for (int kills = 0; kills < KILLS || !lines_seen[0][2] || !lines_seen[1][2]; kills++)
        assert_false(run_life(live_again));

    shared->stop_writing = true;
    stdio_peer_send(&rig.srun, STDIO_STDIN_OF_ALL, -1, NULL, 0);
    rig.srun.read_most = SIZE_MAX;
    while (!all_lines_arrived())
        assert_false(run_life(live_again));
    shared->finish = true;
    while (!run_life(live_again))
        continue;

    assert_true(rig.srun.hung_up && !rig.srun.got_eof);
    assert_true(rig.plan.unbuffered || rig.srun.frames_cutting_a_line == 0);
    for (int task = 0; task < RIG_TASKS; task++) {
        assert_int_equal(lines_seen[task][1], lines_sent);
        assert_int_equal(lines_seen[task][2], shared->lines[task]);
        for (int kind = 0; kind < 3; kind++)
            assert_int_equal(rig.srun.text[rig.tasks[task].global_id][kind].size, 0);
    }
    reap_tasks();
}

static void a_fast_reader_gets_every_line_once(UNUSED void **state)
{
    survive();
}

static void a_slow_reader_gets_every_line_once(UNUSED void **state)
{
    rig.srun.read_most = 1777;
    survive();
}

static void unbuffered_output_survives(UNUSED void **state)
{
    rig.plan.unbuffered = true;
    survive();
}

static void a_labelled_file_survives(UNUSED void **state)
{
    rig.tasks[1].routes[2] = RELAY_FILE;
    file = memfd_create("labelled", 0);
    survive();
    close_fd(&file);
}

static void a_labelled_fifo_survives(UNUSED void **state)
{
    int ends[2];
    assert_return_code(pipe2(ends, O_NONBLOCK), errno);
    rig.tasks[1].routes[2] = RELAY_FILE;
    fifo = ends[0];
    file = ends[1];
    survive();
    close_fd(&fifo);
    close_fd(&file);
}

static void adopt_broken(const char *why)
{
    struct err err;
    struct relay_held held[RIG_SLOTS];
    bool broken;
    shared->stop_writing = true;
    rig.relay = relay_adopt(rig.loop, &rig.plan, &rig.owner, held, list_held(held), &broken, &err);
    assert_non_null(rig.relay);
    assert_true(broken);
    assert_string_equal(err.text, why);
    RUN_UNTIL(waitpid(-1, NULL, WNOHANG) < 0); /* no task hangs */
    relay_task_ended(rig.relay, 0);
    rig_finish();
    assert_true(rig.flushed[0]);
    reap_tasks();
}

static void with_no_descriptors_the_stream_is_broken(UNUSED void **state)
{
    run_first_life();
    stdio_peer_hang_up(&rig.srun); /* it would fail the test over the reset */
    for (int slot = 0; slot < RIG_SLOTS; slot++)
        close_fd(&rig.held[slot]);
    adopt_broken("no process kept the step's stdio open");
}

static void with_some_descriptors_the_stream_is_broken(UNUSED void **state)
{
    run_first_life();
    stdio_peer_hang_up(&rig.srun);
    int last = RIG_SLOTS - 1;
    while (rig.held[last] < 0)
        last--;
    close_fd(&rig.held[last]);
    adopt_broken("only a part of the step's stdio was kept open");
}

static void a_restarted_store_gets_every_descriptor_again(UNUSED void **state)
{
    bool was_held[RIG_SLOTS];
    rig_start();
    for (int slot = 0; slot < RIG_SLOTS; slot++) {
        was_held[slot] = rig.held[slot] >= 0;
        close_fd(&rig.held[slot]);
    }
    relay_hold_all(rig.relay);
    assert_true(was_held[0]);
    for (int slot = 0; slot < RIG_SLOTS; slot++)
        assert_int_equal(rig.held[slot] >= 0, was_held[slot]);
}

int main(void)
{
    seed = getenv("SEED") ? strtoul(getenv("SEED"), NULL, 10) : 1;
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* the tasks outlive the relay's first life */
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_fast_reader_gets_every_line_once),
        RIG_TEST(a_slow_reader_gets_every_line_once),
        RIG_TEST(unbuffered_output_survives),
        RIG_TEST(a_labelled_file_survives),
        RIG_TEST(a_labelled_fifo_survives),
        RIG_TEST(with_no_descriptors_the_stream_is_broken),
        RIG_TEST(with_some_descriptors_the_stream_is_broken),
        RIG_TEST(a_restarted_store_gets_every_descriptor_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
