/* The daemon's one way of writing a journal: make it agree with what is in memory, off the loop. */
#pragma once

#include "slurmd/jobs/step.h"

/* Does nothing while a merge is under way; the step is poked when that ends. */
void merge_journal(struct step *step);

/* Logs what journal_read or journal_merge found, and records the loss if there was one. */
void merge_note_state(struct step *step, int state, const struct err *err);
