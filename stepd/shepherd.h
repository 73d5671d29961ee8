/* The shepherd of one step, and the parts of it that live in files of their own. */
#pragma once

#include "stepd/control.h"
#include "stepd/ending.h"
#include "stepd/spec.h"
#include "stepd/task_end.h"

struct shepherd {
    const char *spec_path;
    struct step_spec spec;
    bool adopting;
    bool begun;
    struct facts facts;
    struct ending ending;

    int journal;
    bool journal_behind; /* an append failed, so stay until the result is delivered */

    struct channel daemon;
    ev_io listener;

    ev_io reports;           /* from children on their way to exec */
    ev_signal child_ended;   /* in a first shepherd */
    struct task_watch watch; /* in an adopter */
    int stderr_fd;           /* the first task's, for notices */
};

/* shepherd.c */
void shepherd_begin(struct shepherd *shepherd);
/* Something learnt here: it goes to the daemon and the journal. */
void shepherd_record(struct shepherd *shepherd, struct record *record);
/* Something learnt from the daemon. */
void shepherd_learn(struct shepherd *shepherd, struct record *record);

/* daemon_link.c: greets the daemon on CONTROL_FD, and listens for its successors. */
int daemon_link_open(struct shepherd *shepherd, struct err *err);

/* children.c */
void children_launch(struct shepherd *shepherd);
void children_adopt(struct shepherd *shepherd);

/* notice.c: a line in the step's stderr. */
void notice_write(struct shepherd *shepherd, const char *line);
