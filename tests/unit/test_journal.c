/* The journal file: damage at every byte, merging, and the released format. */
#include "common/alloc.h"
#include "common/file.h"
#include "stepd/shared/journal.h"
#include "stepd/shared/verdict_words.h"
#include "tests/unit/support/stories.h"

#include <zlib.h>

static char folder[] = "/tmp/drover-journal-XXXXXX";
static char *path, *aside;

static int make_folder(UNUSED void **state)
{
    if (!mkdtemp(folder))
        return -1;
    path = xasprintf("%s/42_1.batch", folder);
    aside = xasprintf("%s.corrupt", path);
    return 0;
}

static int remove_folder(UNUSED void **state)
{
    unlink(path);
    unlink(aside);
    free(path);
    free(aside);
    return rmdir(folder);
}

static int merge(struct facts *facts)
{
    struct err err;
    int state = journal_merge(path, facts, &err);
    if (state < 0)
        fail_msg("%s", err.text);
    return state;
}

static uint8_t *journal_of(struct facts *facts, size_t *size)
{
    struct err err;
    unlink(path);
    assert_int_equal(merge(facts), JOURNAL_MISSING);
    return (uint8_t *)file_read(AT_FDCWD, path, MIB, size, &err);
}

static void write_journal(const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(write_all(fd, bytes, size), 0);
}

/* In a copy of the exact size, so that ASan sees a read past the end. */
static enum journal_state assert_true_or_orphaned(const struct story *story, const uint8_t *bytes,
                                                  size_t size, size_t damage)
{
    AUTO_FREE uint8_t *copy = xmemdup(bytes, size);
    AUTO_FACTS struct facts facts = { 0 };
    size_t sound;
    enum journal_state state = journal_parse(copy, size, &facts, &sound);
    struct result result = story_result(&facts);
    if ((result.verdict != story->verdict && result.verdict != VERDICT_ORPHANED) ||
        (result.status != story->status && result.status != NO_STATUS))
        fail_msg("%s, damaged at byte %zu: %s, with status %d", story->name, damage,
                 verdict_name(result.verdict), result.status);
    assert_true(sound <= damage);
    return state;
}

static void damage_everywhere(const struct story *story, struct facts *facts)
{
    size_t size;
    AUTO_FREE uint8_t *bytes = journal_of(facts, &size);
    for (size_t cut = 0; cut <= size; cut++)
        assert_int_not_equal(assert_true_or_orphaned(story, bytes, cut, cut), JOURNAL_CORRUPT);
    for (size_t at = 0; at < size; at++)
        for (const char *mask = "\x01\x80\xff"; *mask; mask++) {
            bytes[at] ^= *mask;
            assert_int_not_equal(assert_true_or_orphaned(story, bytes, size, at), JOURNAL_SOUND);
            bytes[at] ^= *mask;
        }
}

static void a_cut_or_flip_at_any_byte_gives_the_truth_or_an_orphan(UNUSED void **state)
{
    for (const struct story *story = stories; story->name; story++) {
        AUTO_FACTS struct facts unfinished = { 0 }, finished = { 0 };
        story_tell(story->records, &unfinished);
        damage_everywhere(story, &unfinished);
        story_tell_all(story, &finished);
        damage_everywhere(story, &finished);
    }
}

static void a_result_outlasts_any_one_flip(UNUSED void **state)
{
    AUTO_FACTS struct facts told = { 0 };
    story_tell_all(&stories[1], &told);
    size_t size, sound;
    AUTO_FREE uint8_t *bytes = journal_of(&told, &size);
    for (size_t at = 0; at < size; at++) {
        AUTO_FACTS struct facts facts = { 0 };
        bytes[at] ^= 1;
        journal_parse(bytes, size, &facts, &sound);
        bytes[at] ^= 1;
        assert_int_equal(story_result(&facts).status, EXIT(134));
    }
}

static void a_merge_mends_a_cut_at_any_byte(UNUSED void **state)
{
    AUTO_FACTS struct facts told = { 0 };
    story_tell_all(&stories[1], &told);
    size_t size, mended_size;
    AUTO_FREE uint8_t *bytes = journal_of(&told, &size);
    for (size_t cut = 0; cut <= size; cut++) {
        struct err err;
        write_journal(bytes, cut);
        merge(&told);
        AUTO_FREE char *mended = file_read(AT_FDCWD, path, MIB, &mended_size, &err);
        assert_int_equal(mended_size, size);
        assert_memory_equal(mended, bytes, size);
    }
}

static void a_merge_gives_each_side_what_the_other_had(UNUSED void **state)
{
    AUTO_FACTS struct facts shepherd = { 0 }, daemon = { 0 }, read = { 0 };
    story_tell(stories[1].records, &shepherd);
    story_tell((struct record[]){ ACCEPTED(1), INCIDENT(INCIDENT_SHEPHERD_DIED, 1), { 0 } },
               &daemon);
    unlink(path);
    merge(&shepherd);
    assert_int_equal(merge(&daemon), JOURNAL_SOUND);
    assert_int_equal(story_result(&daemon).status, EXIT(134));
    struct err err;
    assert_int_equal(journal_read(path, &read, &err), JOURNAL_SOUND);
    assert_int_equal(read.incidents[INCIDENT_SHEPHERD_DIED], 1);
    assert_int_equal(read.log_size, daemon.log_size);
}

static void a_corrupt_file_is_set_aside(UNUSED void **state)
{
    AUTO_FACTS struct facts told = { 0 }, recovered = { 0 };
    story_tell_all(&stories[1], &told);
    size_t size, kept_size;
    AUTO_FREE uint8_t *bytes = journal_of(&told, &size);
    bytes[40] ^= 1;
    write_journal(bytes, size);
    assert_int_equal(merge(&recovered), JOURNAL_CORRUPT);
    assert_int_equal(recovered.result.status, EXIT(134));
    assert_int_equal(merge(&recovered), JOURNAL_SOUND);
    struct err err;
    AUTO_FREE char *kept = file_read(AT_FDCWD, aside, MIB, &kept_size, &err);
    assert_int_equal(kept_size, size);
    assert_memory_equal(kept, bytes, size);
}

/* As another release would write it: any type, and a payload of any size. */
static void append_foreign(int fd, struct record record, uint16_t size)
{
    uint8_t bytes[RECORD_HEADER_SIZE + RECORD_MAX_PAYLOAD] = { 0 };
    size_t length = RECORD_HEADER_SIZE + size;
    record.size = size;
    record.time_us = 1;
    memcpy(bytes, &record, sizeof record);
    uint32_t sum = crc32(0, bytes + sizeof sum, length - sizeof sum);
    memcpy(bytes, &sum, sizeof sum);
    assert_int_equal(write_all(fd, bytes, length), 0);
}

static void other_releases_records_are_read_and_kept(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    struct err err;
    story_tell((struct record[]){ ACCEPTED(1), { 0 } }, &facts);
    unlink(path);
    merge(&facts);
    AUTO_CLOSE int fd = journal_open(path, &err);
    append_foreign(fd, (struct record){ .type = 999 }, 8);
    append_foreign(fd, (struct record)STARTED(0), RECORD_MAX_PAYLOAD);
    append_foreign(fd, (struct record)ENDED_AS(0, SOURCE_DAEMON, EXIT(3), true, 1, 1),
                   offsetof(struct task_ended, max_rss));
    off_t size = lseek(fd, 0, SEEK_END);
    assert_int_equal(merge(&facts), JOURNAL_SOUND);
    assert_int_equal(facts.tasks[0].start.pid, 100);
    assert_int_equal(story_result(&facts).verdict, VERDICT_FAILED);
    assert_int_equal(lseek(fd, 0, SEEK_END), size);
}

/* Zeroes stand for the fields that later releases add. */
#define assert_same(got, type, ...) assert_memory_equal(got, &((type){ __VA_ARGS__ }), sizeof(type))

static void the_released_format_still_reads(UNUSED void **state)
{
    AUTO_FACTS struct facts facts = { 0 };
    struct err err;
    assert_int_equal(journal_read("tests/fixtures/journal/version-1", &facts, &err), JOURNAL_SOUND);
    assert_int_equal(facts.accepted_us, 1700000001000000);
    assert_same(&facts.accepted, struct accepted, .id = { .job = 42, .restart = 1, STEP_BATCH },
                .uid = 1000, .gid = 100, .task_count = 2, .array_job = 40, .array_task = 3,
                .credential_time = 1699999999, .job_memory = 128 * MIB, .step_memory = 64 * MIB,
                .earlier_limit_hits = 5, .fingerprint = 0xabcd, .kill_wait = 30,
                .boot_id = "0b5e7a52-6d0c-4c59-9d55-3f4f0f6d8a11", .name = "fixture");
    assert_same(&facts.tasks[1].start, struct task_started, .task = 1, .pid = 311,
                .start_time = 98765);
    assert_int_equal(facts.incidents[INCIDENT_DAEMON_RESTARTED], 2);
    assert_same(facts.failure, struct launch_failed, .fault = FAULT_USER, .error = ENOENT,
                .stage = "exec", .text = "no such file");
    assert_same(facts.victims, struct oom_kill, .pid = 312, .resident = 63 * MIB, .comm = "python3",
                .cause = OOM_CAUSE_JOB);
    assert_same(&facts.stop, struct stop, .reason = STOP_TIME_LIMIT, .force = FORCE_TERM);
    assert_same(&facts.tasks[1].end, struct task_ended, .task = 1, .source = SOURCE_WITNESS,
                .status = 9, .reached_exec = 1, .max_rss = 62 * MIB, .oom_kills = 1);
    assert_same(&facts.result, struct result, .verdict = VERDICT_OOM, .status = 9,
                .oom_cause = OOM_CAUSE_JOB, .fault = FAULT_SPOOL, .reached_limit = 1,
                .failed_on_files = 5, .oom_kills = 11, .peak = 12, .peak_resident = 13,
                .stalled_us = 14, .user_us = 15, .system_us = 16, .major_faults = 17,
                .measured = MEASURED_PEAK | MEASURED_STALL | MEASURED_CPU);
    assert_int_equal(facts.delivery, DELIVERY_HELD);
}

static uint64_t step_limit_as_read(uint64_t job_memory, uint64_t step_memory, uint16_t size)
{
    struct record old = { .type = RECORD_ACCEPTED,
                          .size = size,
                          .accepted = { .job_memory = job_memory, .step_memory = step_memory } },
                  read;
    size_t length = RECORD_HEADER_SIZE + size;
    old.checksum = crc32(0, (const uint8_t *)&old.type, length - sizeof old.checksum);
    assert_int_equal(record_parse((const uint8_t *)&old, length, &read), length);
    return read.accepted.step_memory;
}

static void a_step_of_0_1_0_keeps_only_a_limit_below_its_jobs(UNUSED void **state)
{
    const uint16_t size_in_0_1_0 = 200;
    assert_int_equal(step_limit_as_read(GIB, GIB, size_in_0_1_0), 0);
    assert_int_equal(step_limit_as_read(GIB, MIB, size_in_0_1_0), MIB);
    assert_int_equal(step_limit_as_read(0, MIB, size_in_0_1_0), MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_or_flip_at_any_byte_gives_the_truth_or_an_orphan),
        cmocka_unit_test(a_result_outlasts_any_one_flip),
        cmocka_unit_test(a_merge_mends_a_cut_at_any_byte),
        cmocka_unit_test(a_merge_gives_each_side_what_the_other_had),
        cmocka_unit_test(a_corrupt_file_is_set_aside),
        cmocka_unit_test(other_releases_records_are_read_and_kept),
        cmocka_unit_test(the_released_format_still_reads),
        cmocka_unit_test(a_step_of_0_1_0_keeps_only_a_limit_below_its_jobs),
    };
    return cmocka_run_group_tests_name("journal", tests, make_folder, remove_folder);
}
