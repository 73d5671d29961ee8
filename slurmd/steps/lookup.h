/*
 * Asks whether the controller has a step as running. One that has forgotten a step gives its number
 * to the next, so a late report must make sure whose end it would be.
 */
#pragma once

#include "slurmd/controller/controller.h"

enum lookup {
    LOOKUP_NO_STEP,
    LOOKUP_SAME_STEP,
    LOOKUP_LATER_STEP,
};

void lookup_start(struct slurm_step id, controller_answered *answered, void *context);
/* `credential_time` is 0 if the step's journal is lost. */
enum lookup lookup_result(const struct answer *answer, int64_t credential_time);
