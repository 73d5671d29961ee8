#include "slurmd/diag/event_file.h"

#include <string.h>
#include <zlib.h>

/* The name, then the format version. */
static const char MAGIC[8] = { 'd', 'r', 'v', 'e', 'v', 't', 0, 1 };
static const uint64_t NUMBERS_SKIPPED = 100000;

struct header {
    char magic[sizeof MAGIC];
    uint64_t next_seq, unused;
    uint64_t checksum;
};

static uint32_t checksum_of_header(const struct header *header)
{
    return crc32(0, (const uint8_t *)header, offsetof(struct header, checksum));
}

static uint32_t checksum_of_event(const struct event *event)
{
    size_t start = sizeof event->checksum;
    return crc32(0, (const uint8_t *)event + start, sizeof *event - start);
}

static off_t offset_of(size_t slot)
{
    return (off_t)(sizeof(struct header) + slot * sizeof(struct event));
}

static int write_at(int fd, const void *bytes, size_t size, off_t offset)
{
    errno = ENOSPC; /* what a short write means */
    return pwrite(fd, bytes, size, offset) == (ssize_t)size ? 0 : -1;
}

static int write_header(int fd, uint64_t next_seq)
{
    struct header header = { .next_seq = next_seq };
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    header.checksum = checksum_of_header(&header);
    return write_at(fd, &header, sizeof header, 0);
}

/* 0 if there is no sound header. */
static uint64_t read_next_seq(int fd)
{
    struct header header;
    bool is_sound = pread(fd, &header, sizeof header, 0) == sizeof header &&
                    memcmp(header.magic, MAGIC, sizeof MAGIC) == 0 &&
                    header.checksum == checksum_of_header(&header);
    return is_sound ? header.next_seq : 0;
}

static bool read_slot(int fd, size_t slot, struct event *event)
{
    return pread(fd, event, sizeof *event, offset_of(slot)) == sizeof *event &&
           event->checksum == checksum_of_event(event) && event->type < EVENT_TYPE_END &&
           !event->name[sizeof event->name - 1] && !event->reason[sizeof event->reason - 1] &&
           !event->text[sizeof event->text - 1];
}

bool event_file_read(int fd, struct event_place place, struct event *event)
{
    return read_slot(fd, place.slot, event) && event->seq == place.seq;
}

static struct event_place place_of(const struct event *event, size_t slot)
{
    return (struct event_place){ event->seq, event->id.job ? event->uid : EVENT_OF_NODE, slot };
}

static void append_place(struct event_file *file, struct event_place place)
{
    for (size_t i = 0; i < file->count; i++)
        file->places[i].newer += file->places[i].owner == place.owner;
    file->places[file->count++] = place;
    file->is_taken[place.slot] = true;
}

static int oldest_first(const void *left, const void *right)
{
    const struct event_place *a = left, *b = right;
    return (a->seq > b->seq) - (a->seq < b->seq);
}

static void find_events(struct event_file *file, int fd, uint64_t before)
{
    size_t slots = (size_t)MAX(lseek(fd, 0, SEEK_END), 0) / sizeof(struct event), found = 0;
    struct event event;
    for (size_t slot = 0; slot < MIN(slots, EVENT_SLOTS); slot++)
        if (read_slot(fd, slot, &event) && event.seq < before)
            file->places[found++] = place_of(&event, slot);
    qsort(file->places, found, sizeof *file->places, oldest_first);
    for (size_t i = 0; i < found; i++)
        if (!file->count || file->places[i].seq > file->places[file->count - 1].seq)
            append_place(file, file->places[i]);
}

/* An event that the header does not count was written just before a crash, and nobody saw it. */
bool event_file_load(struct event_file *file)
{
    file->next_seq = read_next_seq(file->fd);
    if (file->next_seq)
        find_events(file, file->fd, file->next_seq);
    return file->next_seq;
}

size_t event_file_place_after(const struct event_file *file, uint64_t seq)
{
    size_t place = file->count;
    while (place && file->places[place - 1].seq > seq)
        place--;
    return place;
}

bool event_file_may_lack(const struct event_file *file, size_t place)
{
    return place == 0 || place + LATEST_EVENTS <= file->count;
}

static size_t free_slot(struct event_file *file)
{
    if (file->count < EVENT_SLOTS)
        return (bool *)memchr(file->is_taken, false, EVENT_SLOTS) - file->is_taken;
    size_t evicted = 0;
    for (size_t i = 1; i <= EVENT_SLOTS - LATEST_EVENTS; i++)
        if (file->places[i].newer > file->places[evicted].newer)
            evicted = i;
    size_t slot = file->places[evicted].slot;
    memmove(&file->places[evicted], &file->places[evicted + 1],
            (--file->count - evicted) * sizeof *file->places);
    return slot;
}

int event_file_add(struct event_file *file, struct event *event)
{
    size_t slot = free_slot(file);
    event->seq = file->next_seq++;
    event->checksum = checksum_of_event(event);
    append_place(file, place_of(event, slot));
    int status = write_at(file->fd, event, sizeof *event, offset_of(slot));
    return write_header(file->fd, file->next_seq) < 0 ? -1 : status;
}

int event_file_copy(int from, int to, const struct event_place *places, size_t count,
                    uint64_t next_seq)
{
    if (write_header(to, next_seq) < 0)
        return -1;
    struct event event;
    for (size_t i = 0; i < count; i++)
        if (event_file_read(from, places[i], &event) &&
            write_at(to, &event, sizeof event, offset_of(places[i].slot)) < 0)
            return -1;
    return 0;
}

int event_file_salvage(struct event_file *file, int old)
{
    find_events(file, old, INT64_MAX);
    uint64_t used = MAX(read_next_seq(old), file->count ? file->places[file->count - 1].seq : 0);
    file->next_seq = used ? roundup(used + NUMBERS_SKIPPED, NUMBERS_SKIPPED) : 1;
    return event_file_copy(old, file->fd, file->places, file->count, file->next_seq);
}
