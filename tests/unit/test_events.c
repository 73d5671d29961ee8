/* The file of events: floods, damage, and a reader that falls behind. */
#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/client.h"
#include "slurmd/diag/events.h"
#include "tests/unit/support/stories.h"

#include <sys/mman.h>
#include <sys/socket.h>

static void add(struct event_file *file, uid_t uid, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        struct event event = {
            .type = EVENT_END, .id = { 1 }, .uid = uid, .count = file->next_seq
        };
        assert_int_equal(event_file_add(file, &event), 0);
    }
}

static struct event_file file_with(uint64_t count)
{
    struct event_file file = { memfd_create("events", 0) };
    assert_int_equal(event_file_salvage(&file, -1), 0);
    add(&file, 1, count);
    return file;
}

static size_t count_of_user(int fd, uid_t uid)
{
    struct event_file file = { fd };
    struct event event;
    size_t count = 0;
    assert_true(event_file_load(&file));
    for (size_t i = 0; i < file.count; i++) {
        assert_true(event_file_read(fd, file.places[i], &event));
        count += event.uid == uid;
    }
    return count;
}

static void a_flood_evicts_nobody_elses_events(UNUSED void **state)
{
    struct event_file file = file_with(LATEST_EVENTS - 7);
    add(&file, 2, 7);
    add(&file, 3, 2 * EVENT_SLOTS);
    struct event_file restarted = { file.fd };
    assert_true(event_file_load(&restarted));
    add(&restarted, 3, EVENT_SLOTS);
    assert_int_equal(count_of_user(file.fd, 1), LATEST_EVENTS - 7);
    assert_int_equal(count_of_user(file.fd, 2), 7);
    close(file.fd);
}

static void the_latest_are_kept_however_many_users_there_were(UNUSED void **state)
{
    struct event_file file = file_with(0);
    for (uid_t uid = 10; uid < 10 + EVENT_SLOTS; uid++)
        add(&file, uid, 1);
    add(&file, 1, EVENT_SLOTS);
    assert_int_equal(count_of_user(file.fd, 1), LATEST_EVENTS);
    assert_int_equal(file.places[LATEST_EVENTS].seq, file.next_seq - LATEST_EVENTS);
    close(file.fd);
}

static void a_copy_made_in_parts_has_the_latest(UNUSED void **state)
{
    struct event_file file = file_with(100), copy = { memfd_create("copy", 0) };
    assert_int_equal(event_file_copy(file.fd, copy.fd, file.places, 100, file.next_seq), 0);
    add(&file, 1, EVENT_SLOTS - 50);
    size_t first = event_file_place_after(&file, 100);
    assert_int_equal(
        event_file_copy(file.fd, copy.fd, file.places + first, file.count - first, file.next_seq),
        0);

    assert_true(event_file_load(&copy));
    struct event event;
    for (size_t i = 0; i < EVENT_SLOTS; i++) {
        assert_true(event_file_read(copy.fd, copy.places[i], &event));
        assert_int_equal(event.seq, i + 51);
        assert_int_equal(event.count, i + 51);
    }
    close(file.fd);
    close(copy.fd);
}

static void damage_never_invents_an_event_or_repeats_a_number(UNUSED void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < 60; round++) {
        uint64_t count = 20 + rand_r(&seed) % (round % 10 ? 50 : 2 * EVENT_SLOTS);
        struct event_file old = file_with(count), fresh = { memfd_create("fresh", 0) };
        off_t size = lseek(old.fd, 0, SEEK_END);
        for (int i = 0; i < 5; i++)
            assert_int_equal(pwrite(old.fd, "\xa5", 1, rand_r(&seed) % (i ? size : 64)), 1);
        assert_int_equal(ftruncate(old.fd, size - rand_r(&seed) % 1000), 0);

        assert_int_equal(event_file_salvage(&fresh, old.fd), 0);
        assert_true(fresh.next_seq > count);
        assert_true(fresh.count + 9 >= MIN(count, EVENT_SLOTS));
        struct event event;
        for (uint64_t at = 0, last = 0; at < fresh.count; at++, last = event.seq) {
            assert_true(event_file_read(fresh.fd, fresh.places[at], &event));
            assert_true(event.seq > last && event.seq == event.count);
        }
        close(old.fd);
        close(fresh.fd);
    }
}

static void publish(int count)
{
    for (int i = 0; i < count; i++) {
        events_publish(&(struct event){ .type = EVENT_DAEMON_START });
        ev_run(main_loop(), EVRUN_NOWAIT);
    }
}

/* Runs the daemon's side until a whole line has come. */
static json_t *next_line(int fd)
{
    char line[1024];
    size_t length = 0;
    while (length == 0 || line[length - 1] != '\n')
        if (read(fd, &line[length], 1) == 1)
            length++;
        else
            ev_run(main_loop(), EVRUN_ONCE);
    return json_loadb(line, length, 0, NULL);
}

static void a_slow_reader_is_told_exactly_what_it_missed(UNUSED void **state)
{
    enum {
        TOTAL = 3 * EVENT_SLOTS
    };
    static struct conf conf;
    static char folder[] = "/tmp/drover-events-XXXXXX";
    node = (struct node){ &conf, .run_dir = mkdtemp(folder), .spool_dir = "/nonexistent",
                          .open_files = 1024 };
    log_set_level(LEVEL_ERROR);
    assert_int_equal(events_open(&(struct err){ 0 }), 0);
    AUTO_FREE char *path = xasprintf("%s/events", folder);
    assert_int_equal(unlink(path) | rmdir(folder), 0);

    int ends[2];
    const char *request = "{\"command\":\"events\",\"follow\":true}\n";
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){ 8192 }, sizeof(int));
    client_admit(ends[0]);
    write_all(ends[1], request, strlen(request));
    publish(TOTAL);

    int notices = 0;
    for (json_int_t last = 0; last < TOTAL;) {
        json_auto_t *event = next_line(ends[1]);
        json_t *first = json_object_get(event, "first"), *seq = json_object_get(event, "seq");
        assert_int_equal(json_integer_value(first ? first : seq), last + 1);
        last = json_integer_value(seq);
        notices += first != NULL;
    }
    assert_int_equal(notices, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_evicts_nobody_elses_events),
        cmocka_unit_test(the_latest_are_kept_however_many_users_there_were),
        cmocka_unit_test(a_copy_made_in_parts_has_the_latest),
        cmocka_unit_test(damage_never_invents_an_event_or_repeats_a_number),
        cmocka_unit_test(a_slow_reader_is_told_exactly_what_it_missed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
