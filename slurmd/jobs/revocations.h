/* Keeps revocations, and the epilog reports that are owed, in the spool (docs/journal.md). */
#pragma once

#include "slurmd/jobs/job.h"

/* Soon, and off the loop. Several calls in one turn of the loop share a write. */
void revocations_save(const struct job *job);
/* At the start. */
void revocations_load(void);
