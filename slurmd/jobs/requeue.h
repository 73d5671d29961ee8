/* Hands a job that has no result of its own back to the controller, as drover.conf asks. */
#pragma once

#include "slurmd/jobs/report.h"

/* Whether the run ended with nothing that the job should be judged by. */
bool requeue_is_due(const struct facts *facts);
/* Whether the controller cut the run short to requeue it, which it may yet forget. */
bool requeue_was_under_way(const struct facts *facts);

/*
 * Takes the next step, from where the controller's record shows things to be; so a crash between
 * two steps loses nothing. The step's letter has its turn, and this ends it.
 */
void requeue_proceed(struct step *step, enum standing standing,
                     const struct msg_job_info_reply *info);
