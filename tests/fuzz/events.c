/* The file of events, as a restarted daemon finds it in /run or in the spool. */
#include "common/file.h"
#include "slurmd/diag/event_file.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <zlib.h>

enum {
    HEADER_SIZE = 32,
    HEADER_CHECKSUM_AT = 24,
};

/* A file of the input's bytes. Checksums are mended, or no change would get past them. */
static int file_of(const uint8_t *data, size_t size)
{
    size_t slots = howmany(size, sizeof(struct event));
    size_t length = HEADER_SIZE + slots * sizeof(struct event);
    AUTO_FREE uint8_t *bytes = xcalloc(length, 1);
    memcpy(bytes, data, size);
    uint64_t of_header = crc32(0, bytes, HEADER_CHECKSUM_AT);
    memcpy(bytes + HEADER_CHECKSUM_AT, &of_header, sizeof of_header);
    for (struct event *event = (void *)(bytes + HEADER_SIZE); slots--; event++)
        event->checksum = crc32(0, (uint8_t *)&event->type, sizeof *event - sizeof event->checksum);
    int fd = memfd_create("events", 0);
    assert(write_all(fd, bytes, length) == 0);
    return fd;
}

static void show_events(const struct event_file *file)
{
    struct event event;
    for (size_t i = 0; i < file->count; i++) {
        assert(event_file_read(file->fd, file->places[i], &event));
        assert(!i || file->places[i - 1].seq < event.seq);
        json_auto_t *object = event_to_json(&event);
        AUTO_FREE char *line = to_json_line(object);
        assert(json_is_string(json_object_get(object, "text")) && strchr(line, '\n')[1] == '\0');
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = file_of(data, size);
    struct event_file file = { fd };
    event_file_load(&file);
    show_events(&file);
    AUTO_CLOSE int fresh = memfd_create("salvaged", 0);
    struct event_file salvaged = { fresh };
    assert(event_file_salvage(&salvaged, fd) == 0);
    show_events(&salvaged);
    return 0;
}
