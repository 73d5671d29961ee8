/*
 * A file of the latest events: a header, then a ring of slots. The nth event ever added is at
 * position n, in slot n modulo EVENT_SLOTS. These calls wait for the file's disk.
 */
#pragma once

#include "slurmd/diag/event.h"

enum {
    EVENT_SLOTS = 2048
};

struct event_file {
    int fd;
    uint64_t next_seq;
    uint64_t end; /* the position of the next event */
};

/* Reads the header. Returns false if it is missing, damaged or of another version. */
bool event_file_load(struct event_file *file);
/* The oldest position that is still kept. */
uint64_t event_file_begin(const struct event_file *file);
/* Returns false if the slot is empty or damaged. */
bool event_file_read(const struct event_file *file, uint64_t position, struct event *event);

/* These return 0, or -1 with errno. */

/* Gives the event its number, which is used up even if the write fails. */
int event_file_add(struct event_file *file, struct event *event);
/* Makes `to` the same as `from`, given that they agree before position `first`. */
int event_file_copy(const struct event_file *from, int to, uint64_t first);
/*
 * Fills the empty `file` with what is sound in `old`, a copy whose latest events may be lost, and
 * skips more numbers than those can have had.
 */
int event_file_salvage(struct event_file *file, int old);
