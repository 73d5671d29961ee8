/*
 * The controller acknowledges a result before it saves it, and forgets it if it dies in between.
 * A batch step is therefore kept until that can no longer be, and checked if the controller
 * restarts. Other steps leave a receipt (slurmd/steps/receipts.h).
 */
#pragma once

#include "slurmd/jobs/step.h"

/* In seconds, with room to spare: it saves within 5, and calls the nodes within 5 of starting. */
enum {
    SETTLING_TIME_TO_SAVE = 15,
    SETTLING_TIME_TO_CALL = 45
};

bool settling_is_over(const struct step *step);

/* Call whenever the controller has been heard. */
void settling_advance(void);
/* The controller may have restarted: it asks the node to register, or has refused a connection. */
void settling_check_all(void);
/* Its call may not come: the node has registered unasked, or has been unable to take calls. */
void settling_check_soon(void);
/* The controller has just shown that it knows how the run ended. */
void settling_confirm(struct step *step);
