#include "stepd/shared/journal.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"

#include <string.h>

/* The name, then the format version. */
static const char header[8] = { 'd', 'r', 'v', 'j', 'n', 'l', 0, 1 };

static const size_t MAX_JOURNAL_SIZE = 16 * MIB;

/* Looks for sound records among damaged bytes. Returns whether there were any. */
static bool salvage(struct record_cursor rest, struct facts *facts)
{
    bool found = false;
    for (struct record record; rest.left;) {
        if (!records_next(&rest, &record)) {
            rest.at++;
            rest.left--;
            continue;
        }
        found = true;
        if (record.type == RECORD_ACCEPTED || record.type == RECORD_RESULT ||
            record.type == RECORD_DELIVERED)
            facts_add(facts, &record);
    }
    return found;
}

enum journal_state journal_parse(const uint8_t *bytes, size_t size, struct facts *facts,
                                 size_t *sound)
{
    *sound = 0;
    if (size < sizeof header)
        return JOURNAL_MISSING;
    struct record_cursor cursor = { bytes + sizeof header, size - sizeof header };
    if (memcmp(bytes, header, sizeof header) != 0) {
        salvage(cursor, facts);
        return JOURNAL_CORRUPT;
    }
    for (struct record record; records_next(&cursor, &record);)
        facts_add(facts, &record);
    *sound = size - cursor.left;
    if (!cursor.left)
        return JOURNAL_SOUND;
    return salvage(cursor, facts) ? JOURNAL_CORRUPT : JOURNAL_TORN;
}

static int load(const char *path, struct facts *facts, size_t *sound, struct err *err)
{
    size_t size = 0;
    AUTO_FREE char *bytes = file_read(AT_FDCWD, path, MAX_JOURNAL_SIZE, &size, err);
    *sound = 0;
    if (!bytes && err->code == EFBIG)
        return JOURNAL_CORRUPT;
    if (!bytes)
        return err->code == ENOENT ? JOURNAL_MISSING : -1;
    return journal_parse((const uint8_t *)bytes, size, facts, sound);
}

int journal_read(const char *path, struct facts *facts, struct err *err)
{
    size_t sound;
    return load(path, facts, &sound, err);
}

int64_t journal_read_acceptance(int dir, const char *path, struct accepted *accepted)
{
    uint8_t head[512];
    size_t sound;
    AUTO_FACTS struct facts facts = { 0 };
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof head);
    journal_parse(head, MAX(size, 0), &facts, &sound);
    *accepted = facts.accepted;
    return facts.accepted_us;
}

#define ENCODED(payload) (RECORD_HEADER_SIZE + sizeof(struct payload))

/* Blocks taken now let the result be written when the disk has filled up. */
static int reserve_room(int fd, const struct facts *facts, struct err *err)
{
    size_t per_task = ENCODED(task_started) + ENCODED(task_ended) +
                      (MARK_KIND_END - 1) * ENCODED(task_mark) + sizeof(uint64_t) /* its rank */;
    size_t samples = facts->accepted.sample_period ? MAX_SAMPLES * ENCODED(sample) : 0;
    size_t snapshots = MIN(facts->accepted.task_count, MAX_SNAPSHOTS) + 2 * FEW_SNAPSHOTS;
    size_t room =
        3 * KIB + samples + snapshots * ENCODED(snapshot) + per_task * facts->accepted.task_count;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, room) < 0 && errno != EOPNOTSUPP)
        return err_set(err, errno, "reserve room");
    return 0;
}

/* Keeps the first `keep` bytes of the file, and adds `stored`'s log from `offset` on. */
static int extend(const char *path, enum journal_state state, size_t keep,
                  const struct facts *stored, size_t offset, struct err *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return err_set(err, errno, "open");
    if (state != JOURNAL_SOUND) {
        if (lseek(fd, 0, SEEK_END) > (off_t)keep && ftruncate(fd, keep) < 0)
            return err_set(err, errno, "drop the torn tail");
        if (reserve_room(fd, stored, err) < 0)
            return -1;
    }
    if (!keep && journal_append(fd, header, sizeof header, err) < 0)
        return -1;
    return journal_append(fd, stored->log + offset, stored->log_size - offset, err);
}

static int set_aside(const char *path, struct err *err)
{
    AUTO_FREE char *aside = xasprintf("%s.corrupt", path);
    return rename(path, aside) < 0 ? err_set(err, errno, "set aside %s", path) : 0;
}

int journal_merge(const char *path, struct facts *facts, struct err *err)
{
    AUTO_FACTS struct facts stored = { 0 };
    size_t keep;
    int state = load(path, &stored, &keep, err);
    if (state < 0)
        return -1;
    size_t written = stored.log_size;
    facts_add_all(&stored, facts);
    facts_add_all(facts, &stored);
    if (state == JOURNAL_CORRUPT) {
        if (set_aside(path, err) < 0)
            return -1;
        keep = written = 0;
    }
    if (!stored.log_size || (state == JOURNAL_SOUND && written == stored.log_size))
        return state;

    UNUSED const char *stage = stored.delivered_us ? "delivered"
                               : stored.result_us  ? "result"
                               : keep              ? "running"
                                                   : "new";
    crash_point("before_merge", stage);
    if (extend(path, state, keep, &stored, written, err) < 0)
        return err_wrap(err, "journal %s", path);
    crash_point("after_merge", stage);
    return state;
}

int journal_open(const char *path, struct err *err)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? err_set(err, errno, "open %s", path) : fd;
}

int journal_append(int fd, const void *records, size_t size, struct err *err)
{
    return write_all(fd, records, size) < 0 ? err_set(err, errno, "append") : 0;
}
