/* Sees to it that somebody watches each step: a shepherd, its replacement, or the daemon itself. */
#pragma once

#include "stepd/shared/control.h"
#include "stepd/shared/ending.h"
#include "stepd/shared/task_watch.h"

struct step;

enum supervisor_state {
    SUPERVISOR_NONE,     /* before each launch, and after the result */
    SUPERVISOR_GREETING, /* a shepherd was started or called, and has not said hello */
    SUPERVISOR_SHEPHERD,
    SUPERVISOR_DYING,  /* it was killed, and is not yet gone */
    SUPERVISOR_VACANT, /* it is gone; the journal is read before the next one starts */
    SUPERVISOR_PAUSED, /* backing off */
    SUPERVISOR_DAEMON,
    SUPERVISOR_STATE_END
};

struct supervisor {
    enum supervisor_state state;
    struct channel channel;
    ev_io shepherd; /* its pidfd */
    ev_timer timer; /* the state's deadline, or the back-off */
    double greeted_at;
    unsigned failures;  /* of shepherds in a row */
    bool is_parent;     /* the tasks are the shepherd's children */
    bool launched_here; /* this daemon has heard all that any shepherd said, and is the subreaper */
    bool pinged, woken;
    int ready; /* the connection to a shepherd that has yet to be told to begin, or -1 */
    struct task_watch tasks;
    struct ending ending; /* for SUPERVISOR_DAEMON */
};

void supervisor_init(struct step *step);
/* Starts a shepherd, which does nothing until supervisor_launch. */
void supervisor_prepare(struct step *step);
/* Lets that shepherd exit. */
void supervisor_dismiss(struct step *step);
void supervisor_launch(struct step *step);
/* After a restart, for a step that may have been launched. */
void supervisor_resume(struct step *step);
/* Does whatever is due. */
void supervisor_advance(struct step *step);

/* Whether a shepherd may be writing the journal. */
bool supervisor_has_shepherd(const struct step *step);
void supervisor_notice_record(struct step *step, const struct record *record);
