/* One seeded schedule in virtual time. docs/maintainer/simulator.md describes what is modelled. */
#pragma once

#include "slurmd/reconcile/driver.h"

enum {
    MAX_NODES = 2,
    MAX_JOBS = 4, /* ids count from 1 */
    MESSAGE_TIMEOUT = 10,
    QUIET_COST = 7, /* it counts as an invariant, after the six */
};

enum fault_kind {
    FAULT_CONTROLLER_CRASH,
    FAULT_DAEMON_CRASH,
    FAULT_STALL,
    FAULT_REBOOT,
    FAULT_CUT,
    FAULT_ORPHAN,
    FAULT_CLOCK,
    FAULT_REQUEUE,
    FAULT_PREEMPT,
    FAULT_CANCEL,
    FAULT_SUSPEND,
    FAULT_SET_DOWN,
    FAULT_HURRY,
    FAULT_REGISTRATION,
    FAULT_RECONFIGURE,

    /* These strike a message or a script as it goes by. */
    FAULT_LOSS,
    FAULT_DELAY,
    FAULT_DOUBLE,
    FAULT_ODD_CODE,
    FAULT_BAD_PROLOG,
    FAULT_COUNT,
};

#define BIT(n) (UINT64_C(1) << (n))

/* What a seed settles before the schedule begins. */
struct site {
    int nodes;
    bool has_run_ids, has_prolog, has_epilog, rewrites_comments, hurries_reruns,
        downs_rebooted_nodes;
    enum orphan_policy orphan_policy;
    uint32_t orphan_retries;
    double credential_life, slurmd_timeout;
};

enum race {
    RACE_IN_FLIGHT,
    RACE_UNHEARD_END,
    RACE_UNHEARD_RESTART,
    RACE_UNHEARD_SUSPENSION,
    RACE_FORGOTTEN_TWICE,
    RACE_LOOKALIKE,
    RACE_UNWRITTEN,
    RACE_COUNT,
};

struct ending {
    int invariant;    /* that was broken, or 0 */
    const char *what; /* broke it; static */
    enum race race;   /* that cut the schedule short, or RACE_COUNT */
    uint64_t actions; /* a bit for each action_kind that a node took */
    unsigned events;
    bool was_quiet;
};

extern const char *const race_names[RACE_COUNT];

/* `trace` may be NULL. */
struct ending schedule_run(uint64_t seed, FILE *trace);

/* The rest is for the models. */
extern struct site site;
extern double now;
extern FILE *trace_file;

#define TRACE(...) (trace_file ? trace_line(__VA_ARGS__) : (void)0)
void trace_line(const char *format, ...) PRINTF(1);

/* Each ends the schedule. */
_Noreturn void violate(int invariant, const char *what);
_Noreturn void concede(enum race race);
void note_action(enum action_kind kind);

uint32_t below(uint32_t limit);
double between(double least, double most);
bool one_in(uint32_t odds);

typedef void event_handler(void *subject);
void after(double delay, event_handler *handler, void *subject);
/* Zeroed, and good until the schedule ends. */
void *schedule_alloc(size_t size);
#define SCHEDULE_NEW(type) ((type *)schedule_alloc(sizeof(type)))

/* faults.c */
void faults_open(void);
/* Something is happening, so this is a good time for a fault. */
void faults_tempt(void);
/* Whether one of the last kinds strikes now. */
bool fault_strikes(enum fault_kind fault);
/* A bit for each kind that has struck. */
uint64_t faults_so_far(void);
/* When the last one will be over. Nothing strikes after FAULTS_END. */
double faults_over_at(void);
enum {
    FAULTS_END = 150
};
