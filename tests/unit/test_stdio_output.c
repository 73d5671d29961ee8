/* Output through the relay: lines, frames, flow control, labels, notices and the end. */
#include "tests/unit/support/stdio_rig.h"

#include "common/alloc.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

static void streams_stay_apart(UNUSED void **state)
{
    rig.tasks[0].routes[2] = RELAY_NONE;
    rig_start();
    assert_int_equal(rig.fds[0][2], -1);
    assert_int_equal(rig.srun.streams[1], 2);
    assert_int_equal(rig.srun.streams[2], 1);
    task_writes(0, 1, "a\n");
    task_writes(1, 1, "b\n");
    task_writes(1, 2, "no newline");
    rig_finish();
    expect_text(&rig.srun.text[0][1], "a\n");
    expect_text(&rig.srun.text[5][1], "b\n");
    expect_text(&rig.srun.text[5][2], "no newline");
    assert_true(rig.srun.ended[0][1] && rig.srun.ended[5][1] && rig.srun.ended[5][2]);
    assert_false(rig.vanished);
}

static void a_partial_line_waits_for_its_newline_or_the_tasks_end(UNUSED void **state)
{
    rig_start();
    task_writes(0, 1, "one\ntw");
    expect_text(&rig.srun.text[0][1], "one\n");
    task_writes(0, 1, "o\nthr");
    expect_text(&rig.srun.text[0][1], "one\ntwo\n");
    task_writes(0, 1, "ee");
    relay_task_ended(rig.relay, 0); /* the pipe stays open, as under a background process */
    expect_text(&rig.srun.text[0][1], "one\ntwo\nthree");
    assert_true(rig.flushed[0] && !rig.flushed[1]);
    task_writes(0, 1, "later\n");
    expect_text(&rig.srun.text[0][1], "one\ntwo\nthreelater\n");
}

static void only_a_line_longer_than_a_frame_is_cut(UNUSED void **state)
{
    static char text[8000];
    snprintf(text, sizeof(text), "a\n%01023d\n%0600d\n%0600d\n%02500d\nb\n", 1, 2, 3, 4);
    rig_start();
    task_writes(0, 1, text);
    expect_text(&rig.srun.text[0][1], text);
    assert_int_equal(rig.srun.frames_cutting_a_line, 2);
}

static void unbuffered_stdout_is_a_terminal_that_changes_nothing(UNUSED void **state)
{
    rig.plan.unbuffered = true;
    rig_start();
    assert_true(isatty(rig.fds[1][1]) && !isatty(rig.fds[1][2]));
    task_writes(1, 1, "a\nname? ");
    task_writes(1, 2, "half");
    expect_text(&rig.srun.text[5][1], "a\nname? ");
    expect_text(&rig.srun.text[5][2], "half");
    task_writes(1, 1, "last");
    close_fd(&rig.fds[1][1]);
    rig_finish();
    expect_text(&rig.srun.text[5][1], "a\nname? last");
}

/* Writes task 0's stdout until the relay leaves it full, and returns how much that took. */
static size_t write_until_held_back(void)
{
    static char lines[4096];
    memset(lines, '\n', sizeof(lines));
    size_t total = 0;
    for (int refusals = 0; refusals < 50; rig_turn()) {
        refusals++;
        for (ssize_t size; (size = write(rig.fds[0][1], lines, sizeof(lines))) > 0; refusals = 0)
            total += size;
        assert_true(total < 256 * MIB);
    }
    return total;
}

static void a_slow_reader_holds_the_task_back(UNUSED void **state)
{
    rig_start();
    ev_io_stop(rig.loop, &rig.srun.readable);
    size_t total = write_until_held_back();
    assert_true(relay_notice(rig.relay, "cancelled"));
    relay_task_ended(rig.relay, 0);
    rig_turn();
    assert_false(rig.flushed[0]);

    ev_io_start(rig.loop, &rig.srun.readable);
    rig_finish();
    assert_true(rig.flushed[0]);
    assert_int_equal(rig.srun.text[0][1].size, total);
    expect_text(&rig.srun.text[0][2], "cancelled\n");
}

static void a_background_writer_does_not_delay_the_end(UNUSED void **state)
{
    rig_start();
    task_writes(0, 1, "y\n");
    rig_begin_finish();
    for (; !rig.finished; rig_turn())
        assert_true(write(rig.fds[0][1], "y\n", 2) == 2 || errno == EAGAIN);
    assert_true(rig.srun.ended[0][1]);
}

static void output_is_dropped_once_srun_has_vanished(UNUSED void **state)
{
    rig_start();
    ev_io_stop(rig.loop, &rig.srun.readable);
    write_until_held_back();
    stdio_peer_hang_up(&rig.srun);
    RUN_UNTIL(rig.vanished);
    RUN_UNTIL(write(rig.fds[0][1], "x", 1) == 1);
    rig_finish();
}

static void a_stopped_srun_does_not_delay_the_end_for_ever(UNUSED void **state)
{
    rig.srun.stays = rig.store_stopped = true;
    rig_start();
    rig_finish();
    RUN_UNTIL(rig.srun.got_eof);
    assert_true(rig.srun.ended[0][1]);
}

static void a_notice_does_not_split_a_line(UNUSED void **state)
{
    rig_start();
    task_writes(0, 2, "first\nsec");
    expect_text(&rig.srun.text[0][2], "first\n");
    assert_true(relay_notice(rig.relay, "*** CANCELLED ***"));
    expect_text(&rig.srun.text[0][2], "first\n*** CANCELLED ***\n");
    task_writes(0, 2, "ond\n");
    expect_text(&rig.srun.text[0][2], "first\n*** CANCELLED ***\nsecond\n");

    AUTO_FREE char *long_text = xasprintf("%03000d", 0);
    for (int round = 0; round < 3; round++) {
        queue_clear(&rig.srun.text[0][2]);
        assert_true(relay_notice(rig.relay, long_text));
        assert_false(relay_notice(rig.relay, long_text));
        RUN_UNTIL(rig.srun.text[0][2].size == 3001);
        assert_memory_equal(rig.srun.text[0][2].data, long_text, 3000);
    }
}

static void a_step_with_only_files_still_connects_and_ends(UNUSED void **state)
{
    memset(rig.tasks[0].routes, 0, sizeof(rig.tasks[0].routes));
    memset(rig.tasks[1].routes, 0, sizeof(rig.tasks[1].routes));
    rig_start();
    assert_false(relay_notice(rig.relay, "nowhere to go"));
    rig_finish();
    assert_true(rig.srun.hung_up && !rig.srun.got_eof && !rig.vanished);
}

static void files_get_labels(UNUSED void **state)
{
    rig.tasks[1].routes[1] = RELAY_FILE;
    rig.plan.label_width = 3;
    rig.plan.label_offset = 10;
    rig_start();
    assert_int_equal(rig.srun.streams[1], 1);
    task_writes(1, 1, "early\n\nlast");
    rig_turn();
    AUTO_CLOSE int file = memfd_create("labelled", 0);
    relay_set_file(rig.relay, 1, 1, dup(file));
    rig_finish();
    char text[64] = "";
    assert_return_code(pread(file, text, sizeof(text) - 1, 0), errno);
    assert_string_equal(text, " 15: early\n 15: \n 15: last\n");
    assert_int_equal(rig.srun.text[5][1].size, 0);
}

static void a_full_disk_does_not_stop_other_streams(UNUSED void **state)
{
    rig.tasks[1].routes[1] = RELAY_FILE;
    rig_start();
    relay_set_file(rig.relay, 1, 1, open("/dev/full", O_WRONLY));
    task_writes(1, 1, "lost\n");
    task_writes(1, 2, "kept\n");
    rig_finish();
    expect_text(&rig.srun.text[5][2], "kept\n");
}

static void a_refused_connection_is_reported(UNUSED void **state)
{
    struct err err;
    ev_io_stop(rig.loop, &rig.srun.listener);
    shutdown(rig.srun.listener.fd, SHUT_RD); /* stops listening, but keeps the port ours */
    rig.relay = relay_start(rig.loop, &rig.plan, &rig.owner, &err);
    assert_non_null(rig.relay);
    RUN_UNTIL(rig.connected);
    assert_int_equal(rig.failure.code, ECONNREFUSED);
    rig_finish();
    assert_false(rig.vanished);
}

static void sattach_gets_recent_and_new_output_and_gives_input(UNUSED void **state)
{
    struct err err;
    struct stdio_peer leaver, guest;
    rig_start();
    for (int line = 0; line < 5000; line++, rig_turn())
        task_writes(0, 2, "ancient\n");
    task_writes(0, 1, "old\n");
    expect_text(&rig.srun.text[0][1], "old\n");

    stdio_peer_listen(&leaver, rig.loop);
    stdio_peer_listen(&guest, rig.loop);
    assert_int_equal(relay_attach(rig.relay, &leaver.contact, &err), 0);
    assert_int_equal(relay_attach(rig.relay, &guest.contact, &err), 0);
    expect_text(&leaver.text[0][1], "old\n");
    stdio_peer_free(&leaver);
    task_writes(0, 1, "new\n");
    expect_text(&guest.text[0][1], "old\nnew\n");
    assert_in_range(guest.text[0][2].size, 1 * KIB, 16 * KIB);

    stdio_peer_send(&guest, STDIO_STDIN_OF_ALL, 0, "typed", 5);
    stdio_peer_send(&guest, STDIO_STDIN_OF_ALL, 0, NULL, 0);
    task_reads(1, "typed");
    rig_finish();
    assert_true(guest.ended[0][1] && guest.ended[5][2] && !rig.vanished);
    stdio_peer_free(&guest);
}

static void a_stalled_sattach_is_dropped_when_a_task_ends(UNUSED void **state)
{
    struct err err;
    struct stdio_peer guest;
    rig_start();
    stdio_peer_listen(&guest, rig.loop);
    assert_int_equal(relay_attach(rig.relay, &guest.contact, &err), 0);
    RUN_UNTIL(guest.greeted);
    ev_io_stop(rig.loop, &guest.readable);
    size_t total = write_until_held_back();
    relay_task_ended(rig.relay, 0);
    RUN_UNTIL(rig.flushed[0]);
    rig_finish();
    assert_int_equal(rig.srun.text[0][1].size, total);
    stdio_peer_free(&guest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(streams_stay_apart),
        RIG_TEST(a_partial_line_waits_for_its_newline_or_the_tasks_end),
        RIG_TEST(only_a_line_longer_than_a_frame_is_cut),
        RIG_TEST(unbuffered_stdout_is_a_terminal_that_changes_nothing),
        RIG_TEST(a_slow_reader_holds_the_task_back),
        RIG_TEST(a_background_writer_does_not_delay_the_end),
        RIG_TEST(output_is_dropped_once_srun_has_vanished),
        RIG_TEST(a_stopped_srun_does_not_delay_the_end_for_ever),
        RIG_TEST(a_notice_does_not_split_a_line),
        RIG_TEST(a_step_with_only_files_still_connects_and_ends),
        RIG_TEST(files_get_labels),
        RIG_TEST(a_full_disk_does_not_stop_other_streams),
        RIG_TEST(a_refused_connection_is_reported),
        RIG_TEST(sattach_gets_recent_and_new_output_and_gives_input),
        RIG_TEST(a_stalled_sattach_is_dropped_when_a_task_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
