/*
 * Tells the controller that the node is clear of a job. One that hears this while the job's next
 * run is going takes the node from that run, which then gets no termination there.
 */
#pragma once

#include "slurmd/controller/outbox.h"

struct job;

struct epilog_report {
    struct letter letter;
    bool in_doubt;  /* the controller may not be waiting for it, and is asked first */
    bool overtaken; /* by another termination, since its turn began */
};

/* The controller may have given up on the node since, and run the job again. */
bool epilog_report_is_late(const struct job *job);
/* For each termination that is not answered with RC_JOB_ALREADY_COMPLETE. */
void epilog_report_owe(struct job *job, bool in_doubt);
void epilog_report_advance(struct job *job);
/*
 * From the answer to MSG_JOB_INFO. A job whose termination came while no daemon ran would stay
 * COMPLETING for a minute or so, so the controller is made to repeat it.
 */
void epilog_report_ask_for_termination(uint32_t id, const struct answer *answer);
