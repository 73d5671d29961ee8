/* The control channel between the daemon and a shepherd. */
#include "common/loop.h"
#include "stepd/shared/control.h"
#include "tests/unit/support/stories.h"

#include <sys/socket.h>

static struct channel sender, receiver;
static struct facts heard;
static size_t messages, descriptors, hang_ups;

static void on_message(UNUSED struct channel *channel, struct control_message *message)
{
    messages++;
    descriptors += message->fd >= 0;
    struct record_cursor cursor = { message->bytes, message->size };
    for (struct record record; records_next(&cursor, &record);)
        assert_true(facts_add(&heard, &record));
    assert_int_equal(cursor.left, 0);
}

static void on_hang_up(UNUSED struct channel *channel)
{
    hang_ups++;
}

static int connect_ends(UNUSED void **state)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) < 0)
        return -1;
    messages = descriptors = hang_ups = 0;
    sender = receiver = (struct channel){ on_message, on_hang_up };
    channel_open(&sender, ends[0]);
    channel_open(&receiver, ends[1]);
    return 0;
}

static int close_ends(UNUSED void **state)
{
    channel_close(&sender);
    channel_close(&receiver);
    facts_clear(&heard);
    return 0;
}

static void what_a_stalled_reader_cannot_take_waits_in_order(UNUSED void **state)
{
    AUTO_FACTS struct facts told = { 0 };
    facts_add(&told, &(struct record)ACCEPTED(1));
    uint32_t count = 0;
    while (told.log_size < 64 * KIB)
        facts_add(&told, &(struct record)INCIDENT(INCIDENT_SHEPHERD_DIED, ++count));
    setsockopt(sender.reader.fd, SOL_SOCKET, SO_SNDBUF, &(int){ 8 * KIB }, sizeof(int));
    assert_true(channel_send_records(&sender, told.log, told.log_size));
    assert_non_null(sender.queue);
    int fd = dup(STDERR_FILENO);
    assert_true(channel_send(&sender, &(struct control_message){ CONTROL_HELLO, .fd = fd }));
    close(fd);
    while (sender.queue)
        ev_run(main_loop(), EVRUN_ONCE);
    channel_receive(&receiver);
    assert_int_equal(descriptors, 1);
    assert_int_equal(heard.log_size, told.log_size);
    assert_memory_equal(heard.log, told.log, told.log_size);
}

static void last_words_arrive_from_a_peer_that_died_with_unread_input(UNUSED void **state)
{
    assert_true(channel_send(&receiver, CONTROL(CONTROL_PING)));
    assert_true(channel_send(&sender, CONTROL(CONTROL_PONG)));
    channel_close(&sender);
    channel_receive(&receiver);
    assert_int_equal(messages, 1);
    assert_int_equal(hang_ups, 1);
    assert_false(channel_send(&receiver, CONTROL(CONTROL_PING)));
}

static void another_version_is_a_hang_up(UNUSED void **state)
{
    uint16_t header[4] = { 999, CONTROL_PING };
    assert_int_equal(write(sender.reader.fd, header, sizeof header), sizeof header);
    channel_receive(&receiver);
    assert_int_equal(messages, 0);
    assert_int_equal(hang_ups, 1);
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_ends, close_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(what_a_stalled_reader_cannot_take_waits_in_order),
        CONNECTED(last_words_arrive_from_a_peer_that_died_with_unread_input),
        CONNECTED(another_version_is_a_hang_up),
    };
    return cmocka_run_group_tests_name("control", tests, NULL, NULL);
}
