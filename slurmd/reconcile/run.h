/* What the node knows of a job id: its runs, and what the controller is to hear of each. */
#pragma once

#include "slurmd/reconcile/outbox.h"
#include "slurmd/reconcile/view.h"
#include "stepd/shared/record.h"

/* What a launch says of its run. A field that is not known is 0. */
struct run_name {
    uint32_t job, restart;
    uint64_t id; /* Slurm's run id, from 25.11 on */
    uint32_t uid;
    uint32_t fingerprint; /* of the batch script, if that runs here */
    int64_t started;      /* the script's, by the controller's clock */
};

/* The part of a run that is stored: a released format (docs/maintainer/formats.md). */
struct run_state {
    struct run_name name;
    int64_t ended;              /* by the controller's clock, if a termination has said so */
    struct tally before, after; /* of the earlier runs, and with this one */
    uint8_t has_script, is_over, owes_epilog, owes_begin_time;
    uint16_t forgotten; /* requeues before it that the controller has lost */
    /* The owner keeps these. The first is set if one has ended well. */
    uint8_t had_epilog, is_in_epilog;
    uint64_t owed_memory; /* for the next run, as the controller takes it */
};

/* Also a released format. */
struct step_end {
    uint32_t step, het_component;
    int64_t signed_at; /* the time in the step's credential */
    uint32_t has_figures, is_whole_step;
    struct ranks_done ranks; /* with the status */
};

enum report_kind {
    REPORT_RUNNING, /* a step that has nothing to say yet; registrations list it */
    REPORT_STEP_END,
    REPORT_BATCH,     /* the script's result, or its loss */
    REPORT_LOST_STEP, /* a step of srun's that takes its batch job along */
    REPORT_PROLOG,
    REPORT_PROLOG_FAILURE,
    REPORT_NOTICE, /* for the user's srun */
    REPORT_CANCEL, /* of a step, or of the job if the step is NO_VAL32 */
};

/* Why a run has no result that its job should be judged by. */
enum loss {
    LOSS_NONE,
    LOSS_REQUEUED, /* the controller stopped it for a requeue, which it may yet forget */
    LOSS_NODE_OOM,
    LOSS_OWN_OOM, /* under OomRetry */
    LOSS_NOT_LAUNCHED,
    LOSS_NOT_STARTED,
    LOSS_REBOOT,
    LOSS_SHUTDOWN,
    LOSS_NO_STATUS,
};

/* It is the job's result after all, unless the job is requeued. */
static inline bool loss_has_status(enum loss loss)
{
    return loss == LOSS_NODE_OOM || loss == LOSS_OWN_OOM;
}

/* What the controller has under a step's number. */
enum step_relation {
    SAME_STEP,
    NO_STEP,
    OTHER_STEP,
};

struct report {
    enum report_kind kind;
    struct step_end end; /* every kind has the step's name, if it is about one */
    enum loss loss;
    uint64_t memory;        /* for LOSS_OWN_OOM: what the next run is to get */
    bool never_ran;         /* so running the job again can do no harm */
    bool is_unwanted;       /* it was aborted, or another step has taken its number */
    uint32_t leader;        /* of a notice or cancel in a heterogeneous job */
    uint16_t signal, flags; /* of a cancel */
    const char *text;       /* of a notice; static */
    enum delivery delivery; /* 0 until the controller has had it, or had no use for it */

    /* Epochs, and times by the monotonic clock. Each is 0 until it happens. */
    uint64_t made_in, step_seen_in, noted_in, taken_in;
    double made_at, taken_at, script_seen_at, not_before;
    enum step_relation step_relation;
    uint32_t step_seen_under; /* the controller's restart count */
    bool requeue_was_refused, is_unlisted;
    struct report *prev, *next;
};

struct run {
    struct run_state state;
    struct report *reports;
    unsigned users;   /* steps that point at it */
    bool is_replaced; /* by a launch with the same or a lower restart count */
    bool is_named;    /* in registrations until `not_before`, to draw a termination */
    unsigned namings; /* since the controller stopped waiting for the node */
    bool memory_was_refused;
    uint32_t component; /* of a heterogeneous job, whose begin time is cleared next */
    double changed_at, not_before;
    double unsafe_until; /* for a rerun, which the controller could hit in this run's place */
    struct run *prev, *next;
};

enum action_kind {
    ACTION_WAIT,

    /* On the node. */
    ACTION_DROP,    /* the report, as `how` if it has not been delivered */
    ACTION_KEEP,    /* the report, as `how`, until the controller has saved what it showed */
    ACTION_HOLD,    /* the report, for a launch that will come again */
    ACTION_UNLIST,  /* register without the run, until the controller fails it */
    ACTION_NAME,    /* the run in a registration */
    ACTION_END_RUN, /* no termination will come for it */
    ACTION_SUSPEND,
    ACTION_RESUME,
    ACTION_SKIP_EPILOG_REPORT,
    ACTION_SKIP_MEMORY,
    ACTION_SKIP_BEGIN_TIME,
    ACTION_FORGET_RUN,

    /* Questions. */
    ACTION_READ_JOB,
    ACTION_READ_STEP,
    ACTION_ASK_SCRIPT, /* whether it still runs; this goes to its node */

    /* Writes, which pass the gate. */
    ACTION_SEND_STEP_END,
    ACTION_SEND_RESULT,
    ACTION_SEND_PROLOG,
    ACTION_SEND_EPILOG,
    ACTION_SEND_NOTE,
    ACTION_SEND_REQUEUE,
    ACTION_SEND_MEMORY, /* or a hold, once that is refused */
    ACTION_SEND_BEGIN_TIME,
    ACTION_SEND_NOTICE,
    ACTION_SEND_CANCEL,
};

static inline bool action_is_call(enum action_kind kind)
{
    return kind >= ACTION_READ_JOB;
}

static inline bool action_is_write(enum action_kind kind)
{
    return kind >= ACTION_SEND_STEP_END;
}

/* What is asked of the controller for a run that has no result. */
enum orphan_action {
    ORPHAN_RUN_SOON,
    ORPHAN_RUN_LATER, /* after the controller's usual delay */
    ORPHAN_HOLD_BY_POLICY,
    ORPHAN_GIVE_UP,
    ORPHAN_LET_FAIL,
};

struct action {
    enum action_kind kind;
    struct run *run;
    struct report *report;
    uint32_t job; /* that a call names: this one, its leader, or another component */
    enum delivery how;
    enum orphan_action orphan;
    struct tally tally; /* for a note */
};

struct local_job {
    uint32_t id;
    struct run *runs;
    bool scripts_are_busy, owes_prolog_report, is_suspended; /* the owner keeps these three */

    struct view view, other_view; /* the second is of its leader or another component */
    double news_at;               /* of the controller's last word, which older answers may lack */
    uint64_t viewed_in;           /* the epoch of the last view, even if that is void */
    bool was_suspended;           /* so the controller may forget that, or the resumption */
    bool wants_view;              /* a request waits for one */
    double not_before;            /* for any call */
    unsigned pauses;              /* after unexpected codes, since it last had nothing to say */

    /* The driver's. */
    struct outbox_message message;
    struct action call; /* in flight */
    uint64_t call_in;
    double call_at, wake_at;
    const char *reason; /* for waiting, or NULL */
    bool is_poked;
    struct local_job *prev, *next, *prev_poked, *next_poked;
};

/* The restart count under which the controller has the run. */
uint32_t run_count(const struct run_state *run);
/* The run with the highest restart count that has not been replaced; or NULL. */
struct run *run_last(const struct local_job *job);
/* The same, of those that have had their script here. */
struct run *run_last_script(const struct local_job *job);
struct run *run_find(const struct local_job *job, uint32_t restart);
/* Finds it, or adds it with the tally of the run before. */
struct run *run_get(struct local_job *job, const struct run_name *name);
/*
 * The run of a journal. A script's is synced, so it counts for more than the run's entry. Do not
 * set `is_script` for one that was aborted, since another job may have taken its place.
 */
struct run *run_recover(struct local_job *job, const struct run_name *name, bool is_script);
/* Whether the node has seen the controller go on to another run. */
bool run_is_past(const struct local_job *job, const struct run *run);

struct report *report_find(const struct run *run, enum report_kind kind, uint32_t step);
/* Whether a later run speaks in its place. */
bool report_is_outdated(const struct local_job *job, const struct run *run,
                        const struct report *report);
/* Whether a registration lists its step. */
bool report_is_listed(const struct run *run, const struct report *report);
/* Then a registration lists the run: under DeferBatch, it has no step that would stand for it. */
bool run_is_in_prolog(const struct local_job *job, const struct run *run);

/* The runs, and the ends of steps that the controller may forget, are the fold of these. */
struct run_entry {
    uint32_t checksum; /* the owner's */
    uint16_t has_end;  /* then `state` only names a run, which an earlier entry has added */
    uint16_t is_gone;  /* the end, or else the run */
    struct run_state state;
    struct step_end end;
    uint8_t room[400];
};

void run_fold(struct local_job *job, const struct run_entry *entry);
