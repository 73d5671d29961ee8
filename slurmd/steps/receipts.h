/*
 * The latest reports of steps' ends that the controller has taken, in case it dies before saving
 * them. It would otherwise keep such a step's CPUs from the job's next step for good. Receipts are
 * kept apart from the steps, of which a job can have dozens in a second.
 */
#pragma once

#include "proto/msg_step.h"

/* Also checks those of the last daemon. */
int receipts_open(struct err *err);
void receipts_keep(const struct msg_step_complete *report, int64_t credential_time);

/* The controller may have restarted: repeats each report whose step it still has as running. */
void receipts_check(void);
/* No job may be reported clear meanwhile, or the controller would call such a step cancelled. */
bool receipts_are_being_checked(void);
