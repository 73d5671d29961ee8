/* Verdicts and OOM kills in words, for people and for JSON. */
#pragma once

#include "stepd/shared/facts.h"

/* "completed", "oom", ...: released names, as in `drover why --json`. */
const char *verdict_name(enum verdict verdict);
const char *oom_cause_name(enum oom_cause cause);

/* The limit to name beside a kill: the job's if that was the cause, else the step's lowest. */
uint64_t oom_cause_limit(const struct facts *facts, enum oom_cause cause);

/* "the kernel killed python3 (pid 311, 63 MiB resident): the job reached its ..."; caller frees. */
char *oom_kill_describe(const struct facts *facts, const struct oom_kill *kill);
