/* What may be asked on a step's socket. All numbers are in the host's byte order. */
#pragma once

#include "slurmd/jobs/step.h"

struct asker {
    uid_t uid;
    pid_t pid;
};

struct stepsock_answer {
    struct buf bytes;
    struct passed_descriptor {
        size_t offset; /* of the byte that it goes with */
        int fd;
    } passed[3];
    size_t passed_count;
};

enum {
    STEPSOCK_LONGEST_REQUEST = 512
};

/* The request's size, as far as its `start` tells; 0 if it is not served or is too long. */
size_t stepsock_request_size(struct bytes start);

/* For a whole request from the user `asker`. An empty answer closes the connection. */
void stepsock_answer(struct step *step, struct asker asker, struct bytes request,
                     struct stepsock_answer *answer);
