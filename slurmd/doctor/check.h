/*
 * The checks and their grades. Any check can hang, so each group runs in a process that an alarm
 * ends, and writes to shared memory. Before a call that may not return, it writes what that means.
 */
#pragma once

#include "slurmd/conf/conf.h"

enum check_id {
    CHECK_CONFIGURATION,
    CHECK_SETTINGS,
    CHECK_HARDWARE,
    CHECK_GPUS,
    CHECK_ENERGY,
    CHECK_PLUGINS,
    CHECK_MUNGE,
    CHECK_CONTROLLER,
    CHECK_CLOCK,
    CHECK_HASH,
    CHECK_REGISTRATION,
    CHECK_KERNEL,
    CHECK_CGROUP,
    CHECK_CGRULES,
    CHECK_BPF,
    CHECK_SPOOL,
    CHECK_PORT,
    CHECK_DAEMON,
    CHECK_END,
};

enum grade {
    GRADE_SKIPPED,
    GRADE_OK,
    GRADE_WARNING, /* jobs run all the same */
    GRADE_FAILED,
};

struct check {
    enum grade grade;
    char detail[16 * KIB]; /* lines, each escaped */
    char remedy[KIB];
};

struct checkup {
    char node[256];
    struct check checks[CHECK_END];
};

/* How long another program may take to answer. A whole check gets two seconds more. */
extern int answer_seconds;
#define CHECK_SECONDS (answer_seconds + 2)

/* Shared with the processes that are forked later. */
struct checkup *checkup_new(void);

/* Replaces what the check said before. */
void check_set(enum check_id id, enum grade grade, const char *format, ...) PRINTF(3);
/* Adds a line, and makes the grade at least as bad as `grade`. */
void check_add(enum check_id id, enum grade grade, const char *format, ...) PRINTF(3);
void check_remedy(enum check_id id, const char *format, ...) PRINTF(2);
/* Ends this process in CHECK_SECONDS, unless another check begins. Until then it awaits `what`. */
void check_begin(enum check_id id, enum grade if_hung, const char *what, const char *remedy);

#define check_ok(id, ...) check_set(id, GRADE_OK, __VA_ARGS__)
#define check_warn(id, ...) check_set(id, GRADE_WARNING, __VA_ARGS__)
#define check_fail(id, ...) check_set(id, GRADE_FAILED, __VA_ARGS__)
#define check_skip(id, ...) check_set(id, GRADE_SKIPPED, __VA_ARGS__)
