/*
 * The relay's progress, in a memfd that outlives the process. Before a system call moves bytes,
 * the ledger says which; how many it moved is then read from the kernel (docs/maintainer/stdio.md).
 */
#pragma once

#include "common/base.h"
#include "common/err.h"
#include "proto/stdio_frame.h"

enum {
    BATCH_MOST = 64 * KIB,
    NOTICES_SIZE = 4 * KIB,
    FEED_SIZE = 1 * MIB, /* as much stdin as stock holds for a task that does not read */
    FEED_TRIM = 64 * KIB,
};

/* One store that a SIGKILL finds after all earlier ones and before all later ones. */
#define COMMIT(field, value)                                                                       \
    do {                                                                                           \
        __atomic_signal_fence(__ATOMIC_SEQ_CST);                                                   \
        __atomic_store_n(&(field), value, __ATOMIC_RELAXED);                                       \
        __atomic_signal_fence(__ATOMIC_SEQ_CST);                                                   \
    } while (0)

enum batch_phase {
    BATCH_IDLE,
    BATCH_TAKING,  /* the memfd's offset tells how much has arrived */
    BATCH_SENDING, /* the destination's position, less `base`, tells how much has left */
};

enum batch_kind {
    BATCH_OUTPUT,
    BATCH_NOTICES,
    BATCH_TEST_REPLY,
    BATCH_ENDS,
};

/* The one piece of output under way. What is sent for it follows from these fields alone. */
struct batch {
    uint32_t phase, kind, stream;
    uint32_t begin, cut, end; /* in `text`: begin to cut is sent, cut to end is a partial line */
    uint64_t base;
    uint64_t notices_end;
};

/* Positions in all that one peer has sent, whose latest FEED_SIZE bytes are in a ring. */
struct feed {
    uint64_t received;
    uint64_t checked;   /* the end of the last whole, valid frame */
    uint64_t trimmed;   /* the pages before this are given back */
    uint64_t cursors[]; /* by task */
};

/* Stdin that is passing through the scratch pipe; what is left there has not reached the task. */
struct stdin_transit {
    uint32_t size; /* 0 for none */
    uint32_t task;
    uint64_t cursor;
};

struct ledger_head {
    uint32_t format;
    bool connected, test_owed, ending, ended;
    struct batch batch;
    struct stdin_transit transit;
    uint64_t notices_added, notices_sent;
};

/* Where the parts are in this process. The small ones share a page; the rest cost when used. */
struct ledger {
    struct ledger_head *head;
    size_t size;
    bool *held; /* by slot */
    struct feed *feed;
    uint16_t *partial_sizes; /* by stream */
    uint8_t *text;           /* room for a partial line, then the intake */
    uint8_t *partials;       /* STDIO_MAX_DATA by stream */
    uint8_t *notices;        /* a ring */
    uint8_t *feed_ring;
};

/* Returns the memfd. */
int ledger_create(struct ledger *ledger, uint32_t tasks, uint32_t slots, struct err *err);
int ledger_open(struct ledger *ledger, int fd, uint32_t tasks, uint32_t slots, struct err *err);
void ledger_close(struct ledger *ledger);

/* The offset in the memfd at which a batch's fresh bytes start. */
off_t ledger_intake(const struct ledger *ledger);

void ring_read(const uint8_t *ring, size_t ring_size, uint64_t at, void *out, size_t size);
void ring_write(uint8_t *ring, size_t ring_size, uint64_t at, const void *in, size_t size);
