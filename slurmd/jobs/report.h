/* Turns a result that decides a job's fate into what the controller must hear (docs/failures.md).
 */
#pragma once

#include "slurmd/jobs/step.h"

/* All three may be called any number of times. */
void report_result(struct step *step);
/* Asks whether the controller still knows of a result that it took, and repeats it if not. */
void report_check(struct step *step);
void report_after_restart(struct step *step);

/* For the files that share in the report: ends the letter's turn, with the result delivered. */
void report_finish(struct step *step, enum delivery how);
/* The node already knows that the controller is past the step's run. */
bool report_is_unwanted(const struct step *step);
/* Asks where the job stands, and goes on from there. */
void report_ask(struct step *step);
/* Sends the result as it is. */
void report_completion(struct step *step);

/* How the controller's record of a job stands to one run of it. */
enum standing {
    STANDING_UNKNOWN, /* it has no such job, or another one by that id */
    STANDING_RUNNING,
    STANDING_ENDED,
    STANDING_UNSTARTED, /* it has forgotten that it launched the run */
    STANDING_MOVED_ON,  /* to a later run, or to another node */
};

/* Both from the answer to MSG_JOB_INFO. */
bool report_is_same_run(const struct step *step, const struct answer *answer);
enum standing report_standing(const struct step *step, const struct answer *answer);
