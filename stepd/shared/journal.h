/*
 * A step's journal file (docs/maintainer/formats.md). It has one writer at a time: the shepherd
 * while there is one, else the daemon. These calls wait for the disk, so the daemon makes them on a
 * worker.
 */
#pragma once

#include "stepd/shared/facts.h"

enum journal_state {
    JOURNAL_SOUND,
    JOURNAL_MISSING, /* or without a whole header */
    JOURNAL_TORN,    /* it ends inside a record */
    JOURNAL_CORRUPT, /* damaged before its end */
};

/*
 * Adds a journal's records to `facts`. Past damage it trusts only records that stand by themselves,
 * since a lost one could change what the rest mean. `sound` gets the length before any damage.
 */
enum journal_state journal_parse(const uint8_t *bytes, size_t size, struct facts *facts,
                                 size_t *sound);

/* Returns the state, or -1. */
int journal_read(const char *path, struct facts *facts, struct err *err);

/* Reads only the first record, and returns its time or 0. `dir` is as for openat. */
int64_t journal_read_acceptance(int dir, const char *path, struct accepted *accepted);

/*
 * Makes the file and `facts` agree, each gaining what the other had. A missing file is made, with
 * room for all that is to come; a torn tail is dropped; a corrupt file is set aside as
 * NAME.corrupt. Returns the state in which it was found, or -1, when `facts` may have gained all
 * the same.
 */
int journal_merge(const char *path, struct facts *facts, struct err *err);

/* For a shepherd: a descriptor for journal_append. */
int journal_open(const char *path, struct err *err);
int journal_append(int fd, const void *records, size_t size, struct err *err);
