/*
 * One answer for a job, from the accounts of its steps: its verdict, the first cause, its peak and
 * one piece of advice. The accounts may be of several nodes, and then each has a "node". Pure.
 */
#pragma once

#include "slurmd/diag/json.h"

enum {
    MAX_STEPS_IN_ANSWER = 200
};

/* Takes out the steps of an earlier job with the same id, and those that only claim its array. */
void job_answer_drop_strays(json_t *accounts);

/* Adds to `reply`. `is_whole` says that no step of the newest run is missing on these nodes. */
void job_answer_add(json_t *reply, const json_t *accounts, bool is_whole);
