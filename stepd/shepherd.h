/* The shepherd of one step, and the parts of it that live in files of their own. */
#pragma once

#include "stepd/shared/control.h"
#include "stepd/shared/ending.h"
#include "stepd/shared/spec.h"
#include "stepd/shared/task_watch.h"
#include "stepd/stdio/relay.h"

struct launch_gate {
    int opener;                   /* closing it unopened ends the children */
    uint32_t awaited;             /* tasks that are not at it yet, and the host if there is one */
    struct hosted_launch *hosted; /* or NULL */
    struct task_started starts[];
};

struct shepherd {
    const char *spec_path;
    struct step_spec spec;
    bool adopting;
    bool begun;
    struct facts facts;
    struct ending ending;

    int journal;
    bool journal_behind; /* an append failed, so stay until the result is delivered */

    ev_signal term;     /* which only a shutdown sends */
    ev_timer lingering; /* for that */

    ev_timer slow_host;

    struct channel daemon;
    ev_io listener;

    struct launch_gate *gate; /* until the tasks are released */
    ev_io reports;            /* from children on their way to exec */
    ev_signal child_ended;    /* in a first shepherd */
    struct task_watch watch;  /* in an adopter */
    int stderr_fd;            /* the first task's, for notices */

    struct relay *relay;     /* NULL without a stream, and once it is closed */
    struct relay_held *held; /* from the daemon, until an adopter begins */
    size_t held_count;
    uint32_t tasks_flushed;
    bool finishing;
    ev_timer stream_deadline;
};

/* shepherd.c */
void shepherd_begin(struct shepherd *shepherd);
/* Once it has nothing more to start. */
void shepherd_confine(struct shepherd *shepherd);
void shepherd_try_leaving(struct shepherd *shepherd);
/* Something learnt here: it goes to the daemon and the journal. */
void shepherd_record(struct shepherd *shepherd, struct record *record);
/* Something learnt from the daemon. */
void shepherd_learn(struct shepherd *shepherd, struct record *record);

/* daemon_link.c: waits for the daemon's first message. False if the daemon has hung up. */
bool daemon_link_await(void);
/* Greets the daemon on CONTROL_FD, and listens for its successors. */
int daemon_link_open(struct shepherd *shepherd, struct err *err);

/* launcher.c: takes the tasks from fork to the gate, and lets them through. */
void launcher_start(struct shepherd *shepherd);
void launcher_fail(struct shepherd *shepherd, enum fault fault, const char *stage,
                   const struct err *err);
/* Call when the facts have changed. */
void launcher_update(struct shepherd *shepherd);
int launcher_note_fork(struct shepherd *shepherd, uint32_t task, pid_t pid, struct err *err);
/* Of a task or the host. The last one opens the gate. */
void launcher_note_ready(struct shepherd *shepherd);
void launcher_take_reports(struct shepherd *shepherd);
void launcher_child_ended(struct shepherd *shepherd, const struct child_end *end);
/* For an adopter. */
void launcher_reopen_stderr(struct shepherd *shepherd);

/* hosted_launch.c: has a host fork the tasks, for a step with plugins, PAM or a container. */
int hosted_launch_start(struct shepherd *shepherd, int gate, int reports, struct err *err);
void hosted_launch_child_ended(struct shepherd *shepherd, const struct child_end *end);
/* They wait until a task has opened the step's stderr. */
void hosted_launch_pass_notices(struct shepherd *shepherd);
/* Accepts NULL. */
void hosted_launch_free(struct hosted_launch *hosted);

/* children.c: learns how the tasks end. */
void children_watch(struct shepherd *shepherd);

/* stream.c: the step's stdio, for as far as it passes through srun. */
void stream_start(struct shepherd *shepherd); /* and then the launch */
void stream_adopt(struct shepherd *shepherd);
void stream_act_on(struct shepherd *shepherd, const struct record *record);
void stream_take_message(struct shepherd *shepherd, struct control_message *message);

/* notice.c: a line in the step's stderr. */
void notice_write(struct shepherd *shepherd, const char *line);
/* Stock's line about OOM kills, if there were any. */
void notice_oom_kills(struct shepherd *shepherd, uint64_t count);
/* Whatever --slurmd-debug asks to hear of a new record. */
void notice_record(struct shepherd *shepherd, const struct record *record);
