/* The first thing that went wrong among a step's tasks by itself, and not for a stop. Pure. */
#pragma once

#include "stepd/shared/facts.h"

struct first_failure {
    int64_t time_us;               /* 0 if nothing did */
    enum verdict verdict;          /* failed, signaled or oom */
    int status;                    /* NO_STATUS for an OOM kill */
    const struct task_facts *task; /* NULL for an OOM kill that is no one task's */
    uint32_t rank;                 /* the task's, in the whole step */
    const struct oom_kill *victim; /* if one is known */
    const struct sender *sender;   /* the same, for a signal */
};

struct first_failure first_failure_of(const struct facts *facts);
