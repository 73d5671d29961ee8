/* What happened to a step and what to do about it, in plain words. All of it is pure. */
#pragma once

#include "slurmd/diag/first_failure.h"

struct words {
    const char *name; /* for programs; released, so it never changes */
    const char *text; /* for people */
};

struct words incident_words(enum incident_kind kind);
struct words stop_words(enum stop_reason reason);
/* 0 is a result that still waits. */
struct words delivery_words(enum delivery delivery);

/* "it exited with code 3". The caller frees it. */
char *wording_summary(const struct facts *facts);
/* What to do next, or NULL if there is nothing to do. The caller frees it. */
char *wording_advice(const struct facts *facts);
/* "task 2 exited with code 3". The caller frees it. */
char *wording_failure(const struct facts *facts, const struct first_failure *failure);
/* "cat (pid 7) waited in pipe_read". The caller frees it. */
char *wording_process(const struct process_snapshot *process);
/* For a job that went well and could ask for less; else NULL. The caller frees it. */
char *wording_less_memory(uint64_t peak, uint64_t limit, bool is_of_one_node);
