/* drover's notes in a job's AdminComment, which are also its memory of orphanings on every node. */
#pragma once

#include "slurmd/jobs/step.h"

/* Then nothing of the job's can be to blame, and running it again can do no harm. */
bool script_never_ran(const struct facts *facts);

/* `comment` may be NULL in all three. */
bool notes_mention_run(const char *comment, const struct step *step);
/* Of the runs before the step's; with `that_ran`, only of those whose script had started. */
uint32_t notes_count(const char *comment, const struct step *step, bool that_ran);
/* Returns the comment with a note of the step's remedy, which it also logs. The caller frees it. */
char *notes_add(const char *comment, const struct step *step);
