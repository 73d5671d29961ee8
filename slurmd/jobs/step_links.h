/* How far a step has got with its srun and with its other nodes. steps/ does the work. */
#pragma once

#include "common/strv.h"
#include "stepd/shared/facts.h"

#include <ev.h>

struct srun_link {
    /* From its owner, which is the daemon or its stand-in. */
    const struct facts *facts;
    void (*record)(struct srun_link *srun, struct record *record);
    void (*poke)(struct srun_link *srun);
    bool job_is_over;
    bool has_all_tasks;    /* of its srun; only the daemon that took the launch can know that */
    bool hurries_failures; /* an srun that gives up without having heard of one exits with 0 */
    bool fails_launch;     /* for the same reason, though the step has no result yet */

    struct srun_call *call; /* the one message under way */
    double failing_since;
    bool gone, had_time_to_read;
    ev_timer pause, reading;
    struct listener *attached;
};

enum completion_stage {
    COMPLETION_GATHERING, /* from the nodes below */
    COMPLETION_TO_PARENT,
    COMPLETION_OUTWAITING, /* an OOM report goes last, as a larger status after it would hide it */
    COMPLETION_TO_CONTROLLER,
};

struct completion {
    enum completion_stage stage;
    bool calling;
    double stage_began, job_ended;
    unsigned tries;
    uint32_t next_rank; /* to be reported */
    uint32_t awaited_rank;
    ev_timer pause;
};
