/* What may be asked on a step's socket. All numbers are in the host's byte order. */
#pragma once

#include "slurmd/jobs/step.h"

enum {
    STEPSOCK_LONGEST_REQUEST = 512
};

/* The request's size, as far as its `start` tells; 0 if it is not served or is too long. */
size_t stepsock_request_size(struct bytes start);

/* For a whole request from the user `asker`. The answer is never empty. */
void stepsock_answer(const struct step *step, uid_t asker, struct bytes request, struct buf *out);
