/* What to do next about a job. Pure: docs/maintainer/delivery.md has the same as one table. */
#pragma once

#include "slurmd/reconcile/gate.h"

/* In seconds, with room to spare: it saves within 5, and calls the nodes within 5 of starting. */
enum {
    CONTROLLER_TIME_TO_SAVE = 15,
    CONTROLLER_TIME_TO_CALL = 45,
};

enum {
    REGISTRATION_INTERVAL = 5 /* seconds between those that a job calls for */
};

struct decision {
    struct action action;
    const char *reason; /* set while the controller is yet to hear something */
    double wake_at;     /* 0 for no time */
    bool precedes_registration;
    bool is_awaited; /* by the controller or a request; else the node only makes sure */
};

struct decision decide(const struct local_job *job, const struct world *world);

/* For the files that share in it. */
struct matter {
    const struct local_job *job;
    const struct world *world;
    struct run *run;
    struct report *report;
    enum relation relation;
};

struct decision decide_to(const struct matter *matter, enum action_kind kind);
struct decision decide_to_read(const struct matter *matter, uint32_t job);
/* Reads the job instead, if the gate would not let the write pass. */
struct decision decide_to_write(const struct matter *matter, struct action write);
struct decision decide_to_close(const struct matter *matter, enum action_kind kind,
                                enum delivery how);

/* orphans.c */
struct decision decide_hand_back(const struct matter *matter);
struct decision decide_lost_step(const struct matter *matter);
struct decision decide_memory(const struct matter *matter);
struct decision decide_begin_time(const struct matter *matter);
/* For an orphan whose job the controller no longer runs here. */
struct decision decide_orphan_is_over(const struct matter *matter, enum action_kind kind);
