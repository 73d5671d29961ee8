/*
 * Runs `decide` for each job: does what it says, turns the reply into a view or a record, and asks
 * again. One call is in flight for a job. It has no loop, clock or file of its own: its owner has,
 * which is the daemon or the simulator.
 */
#pragma once

#include "slurmd/reconcile/decide.h"
#include "slurmd/reconcile/judge.h"

struct driver;

/* None of these may call back into the driver, except to poke a job or to register. */
struct driver_owner {
    /* Fills in the time and the settings, and the owner's part of `job` unless that is NULL. */
    void (*look)(struct driver *driver, struct local_job *job);
    /* Calls driver_advance at that time, or soon if it has passed. It replaces the last. */
    void (*wake)(struct driver *driver, double at);
    /* Starts `job->call`. It asks driver_may_send, and later calls driver_take_reply once. */
    void (*call)(struct driver *driver, struct local_job *job);
    /* The node's part of an action, before the driver's own. A taken report is an ACTION_KEEP. */
    void (*act)(struct driver *driver, struct local_job *job, const struct action *action);
    void (*store)(struct driver *driver, struct run_entry *entry);
    double (*chance)(struct driver *driver); /* from 0.5 to 1 */
};

struct driver {
    const struct driver_owner *owner;
    struct world world;
    struct outbox outbox;
    struct outbox_message registration; /* the owner gives it `send` */
    struct local_job *jobs, *poked;
    bool is_epoch_new, registers_again, registers_unasked;
    double epoch_began, last_called_at, doubt_at, jobs_wake_at;
    double contacts[12]; /* of this epoch, newest first and some seconds apart */
};

enum outcome {
    OUTCOME_UNANSWERED,
    OUTCOME_WITHHELD,  /* by driver_may_send */
    OUTCOME_TAKEN,     /* also a question that was answered; a script that runs */
    OUTCOME_POINTLESS, /* the controller has no such job or step running; a script that has ended */
    OUTCOME_FORBIDDEN, /* a requeue of a job that cannot be requeued */
    OUTCOME_UNEXPECTED, /* any other code, which says nothing; a script's silent node */
};

static inline bool was_answered(enum outcome outcome)
{
    return outcome != OUTCOME_UNANSWERED && outcome != OUTCOME_WITHHELD;
}

struct reply {
    enum outcome outcome;
    struct view view;     /* for ACTION_READ_JOB; the driver takes its texts */
    int64_t step_started; /* for ACTION_READ_STEP */
};

/* driver.c. Before anything else; and after the runs and steps of the last daemon are back. */
void driver_open(struct driver *driver, const struct driver_owner *owner);
void driver_start(struct driver *driver);
void driver_advance(struct driver *driver);

void driver_add_job(struct driver *driver, struct local_job *job, uint32_t id);
/* Returns false, and does nothing, unless the driver has finished with it. */
bool driver_remove_job(struct driver *driver, struct local_job *job);
void driver_poke(struct driver *driver, struct local_job *job);

/* The gate, for the last moment before a call's bytes leave. */
bool driver_may_send(struct driver *driver, struct local_job *job);
void driver_take_reply(struct driver *driver, struct local_job *job, struct reply *reply);
/* If the epilog report is what would be sent now, takes it as sent: a reply can stand in for it. */
bool driver_take_epilog_report(struct driver *driver, struct local_job *job);

/* For messages that are about no run. Queuing one that is pending does nothing. */
void driver_enqueue(struct driver *driver, struct outbox_message *message);
/* Returns whether it was answered. If not, it is queued again. */
bool driver_end_attempt(struct driver *driver, struct outbox_message *message,
                        enum outcome outcome);

/* `is_asked` if the controller has called for it. */
void driver_register(struct driver *driver, bool is_asked);
bool driver_may_register(struct driver *driver);

/* epoch.c. The controller has called the node, or else answered it. */
void driver_note_contact(struct driver *driver, bool has_called);
/* The controller may have restarted. */
void driver_doubt(struct driver *driver);
/* The node may also have missed its calls. */
void driver_note_deafness(struct driver *driver);
/* Brings `driver->world`, and `job` unless it is NULL, up to date. */
void driver_look(struct driver *driver, struct local_job *job);

/* news.c. After JUDGE_ASK a view is on its way, and the caller asks again in a moment. */
enum judgement driver_judge(struct driver *driver, struct local_job *job,
                            const struct run_request *request);
/* These two are for a request that is to be obeyed. */
struct run *driver_take_launch(struct driver *driver, struct local_job *job,
                               const struct run_request *request);
struct run *driver_take_termination(struct driver *driver, struct local_job *job,
                                    const struct run_request *request);
/* The epoch in which the controller is known to have a step that it has just launched, or 0. */
uint64_t driver_epoch_of_launch(const struct driver *driver, const struct run_request *request);
/* The node may have missed the controller's word about this job alone. */
void driver_doubt_job(struct driver *driver, struct local_job *job);
void driver_take_suspension(struct driver *driver, struct local_job *job, bool is_suspended);

/* Copies `report`. A step's end or result takes the place of its REPORT_RUNNING. */
void driver_report(struct driver *driver, struct local_job *job, struct run *run,
                   const struct report *report);
/* A step has ended, and another node reports it. */
void driver_forget_step(struct driver *driver, struct local_job *job, struct run *run,
                        uint32_t step);

/* effects.c. The owner may store a run that it has changed. The rest is for this folder alone. */
void driver_store(struct driver *driver, const struct run *run, const struct report *report,
                  bool is_gone);
void driver_apply(struct driver *driver, struct local_job *job, const struct action *action);
void driver_apply_reply(struct driver *driver, struct local_job *job, struct reply *reply);
/* For a run that has just ended. */
void driver_shorten_pauses(const struct driver *driver, struct run *run);
void view_replace(struct view *view, struct view with);
