/* What the tests of records share: cmocka, and the records of steps whose true end is known. */
#pragma once

#include "stepd/shared/facts.h"
#include "stepd/shared/verdict.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

#include <cmocka.h>

/* clang-format off */
#define ACCEPTED(tasks) { .type = RECORD_ACCEPTED, .accepted = { { 42, 1, STEP_BATCH }, .task_count = (tasks) } }
#define STARTED(task) { .type = RECORD_TASK_STARTED, .task_started = { (task), 100 + (task), 7 } }
#define ENDED_AS(...) { .type = RECORD_TASK_ENDED, .task_ended = { __VA_ARGS__ } }
#define ENDED(task, status) ENDED_AS((task), SOURCE_SHEPHERD, (status), true)
#define LOST(task) ENDED_AS((task), SOURCE_LOST)
#define VICTIM(ordinal, why) { .type = RECORD_OOM_KILL, .oom_kill = { (ordinal), 200, .cause = (why) } }
#define STOPPED(reason, force) { .type = RECORD_STOP, .stop = { (reason), (force) } }
#define FAILED_AT(fault, stage) { .type = RECORD_LAUNCH_FAILED, .launch_failed = { (fault), 2, stage } }
#define INCIDENT(kind, count) { .type = RECORD_INCIDENT, .incident = { (kind), (count) } }
/* clang-format on */
#define EXIT(code) W_EXITCODE(code, 0)

struct story {
    const char *name;
    enum verdict verdict;
    int status;
    struct record records[8]; /* up to the first with no type */
};

/* Ends with one that has no name. */
extern const struct story stories[];

/* Adds the records, each of which must be news. */
void story_tell(const struct record *records, struct facts *facts);
/* The same, and then the result and its delivery. */
void story_tell_all(const struct story *story, struct facts *facts);
/* The result on record, or else the one that recovery would reach with no cgroup to ask. */
struct result story_result(const struct facts *facts);
