/* Finds the journals in the spool, on any thread. It waits for the disk. */
#pragma once

#include "cgroup/step_id.h"
#include "common/err.h"

/* Look in this order, so that a journal that is retired meanwhile is not missed. */
enum journal_folder {
    IN_JOURNAL,
    IN_HISTORY,
    JOURNAL_FOLDERS
};

/* The caller frees it. */
char *journals_path(enum journal_folder folder, struct step_id id);

struct journal_entry {
    struct step_id id;
    enum journal_folder folder;
    int dir; /* with `name`, as for openat */
    const char *name;
};

/* Visits each whose name starts with `prefix`. Fills `err` for a folder that cannot be read. */
void journals_walk(const char *prefix, void (*visit)(const struct journal_entry *, void *context),
                   void *context, struct err *err);
