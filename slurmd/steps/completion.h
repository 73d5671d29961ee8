/* Reports that the node is done with a step: merged with the nodes below it, up to the controller.
 */
#pragma once

#include "common/strv.h"
#include "proto/msg_step.h"

#include <ev.h>

struct step;

enum completion_stage {
    COMPLETION_GATHERING, /* from the nodes below */
    COMPLETION_TO_PARENT,
    COMPLETION_OUTWAITING, /* an OOM report goes last, as a larger status after it would hide it */
    COMPLETION_TO_CONTROLLER,
};

struct completion {
    enum completion_stage stage;
    bool calling, in_doubt;
    double stage_began, job_ended;
    unsigned tries;
    uint32_t next_rank; /* to be reported */
    uint32_t awaited_rank;
    struct strv nodes;
    ev_timer pause;
};

/* For a step that has its result, and has not delivered it. */
void completion_advance(struct step *step);
/* The daemon or the controller has restarted, so the controller is asked before it is told. */
void completion_doubt(struct step *step);
void completion_forget(struct step *step);

/* From a node below. Returns the code to answer with. */
int completion_take(struct step *step, const struct msg_step_complete *msg);
/* Whether this node may yet report a status that could hide another's OOM kill. */
bool completion_is_pending(const struct step *step);
