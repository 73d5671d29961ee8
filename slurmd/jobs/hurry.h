/* Spares a requeued job the controller's delay of cred_expire + 1 seconds. */
#pragma once

#include "slurmd/jobs/step.h"

/* `info` shows the job past the step's run. The step's letter has its turn, and this ends it. */
void hurry_job(struct step *step, const struct msg_job_info_reply *info);
/* Ends the turn too. The next comes soon, and less often the longer it takes. */
void hurry_later(struct step *step);
