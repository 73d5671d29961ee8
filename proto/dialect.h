/* What differs between dialects, other than the bytes of messages. */
#pragma once

#include "proto/codes.h"
#include "proto/types.h"

/* "24.11": the release that brought the dialect. */
const char *dialect_release(enum dialect dialect);

/* Whether drover knows every message in it, and so can run jobs. */
bool dialect_is_supported(enum dialect dialect);

/* The default of TreeWidth. */
uint32_t dialect_tree_width(enum dialect dialect);

/* Whether replies carry a credential. Requests always do. */
bool dialect_signs_replies(enum dialect dialect);

/* Whether the controller answers this message, rather than just closing the connection. */
bool dialect_answers(enum dialect dialect, enum msg_type type);

/* How a step is ended when one of its MPI ranks aborts. */
int dialect_abort_signal(enum dialect dialect);

/* Replaces a return code that the release has retired with one that its clients can print. */
int dialect_code(enum dialect dialect, int rc);

/*
 * A run id (Slurm's SLUID) names one run of a job: a requeue renews it. It is 0 where the
 * controller or the dialect has none. A message with a run id reaches that run or none, and one
 * with 0 reaches whichever run is current.
 */
struct run_text {
    char text[15];
};

struct run_text run_text(uint64_t run); /* as in SLURM_JOB_SLUID */
