/* The file `runs` in the spool: the driver's entries, in order (docs/maintainer/formats.md). */
#pragma once

#include "slurmd/reconcile/run.h"

/* At the start. Folds the entries into their jobs. */
void run_file_load(void);
/* Writes down all that the jobs have now, and waits for the disk. */
int run_file_rewrite(struct err *err);
/* Returns at once. It is written before any journal that is started after it. */
void run_file_append(const struct run_entry *entry);
