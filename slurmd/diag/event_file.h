/*
 * A file of events: a header, then slots in no order. The latest events are always kept. The rest
 * of the room is shared out among users, so that one's flood evicts nobody else's. These calls wait
 * for the file's disk.
 */
#pragma once

#include "slurmd/diag/event.h"

enum {
    LATEST_EVENTS = 2048,
    EVENT_SLOTS = 2 * LATEST_EVENTS
};

#define EVENT_OF_NODE UINT32_MAX /* as its owner */

struct event_place {
    uint64_t seq;
    uint32_t owner;
    uint16_t slot;
    uint16_t newer; /* how many events of the same owner */
};

struct event_file {
    int fd;
    uint64_t next_seq;
    size_t count;
    struct event_place places[EVENT_SLOTS]; /* oldest first */
    bool is_taken[EVENT_SLOTS];
};

/* Returns false if the header is missing, damaged or of another version. */
bool event_file_load(struct event_file *file);
/* The first place whose event is later than `seq`; or `count`. */
size_t event_file_place_after(const struct event_file *file, uint64_t seq);
/* Whether events may have been evicted from just before that place. */
bool event_file_may_lack(const struct event_file *file, size_t place);
/* Returns false if the event is damaged, or has been evicted. */
bool event_file_read(int fd, struct event_place place, struct event *event);

/* These return 0, or -1 with errno. */

/* Gives the event its number, which is used up even if the write fails. */
int event_file_add(struct event_file *file, struct event *event);
/* Copies those events, each into the same slot, and says which number comes next. */
int event_file_copy(int from, int to, const struct event_place *places, size_t count,
                    uint64_t next_seq);
/*
 * Fills the empty `file` with what is sound in `old`, a copy whose latest events may be lost, and
 * skips more numbers than those can have had.
 */
int event_file_salvage(struct event_file *file, int old);
