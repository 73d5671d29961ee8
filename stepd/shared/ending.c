#include "stepd/shared/ending.h"

#include "common/crashpoint.h"
#include "common/log.h"
#include "common/loop.h"
#include "stepd/shared/evidence.h"
#include "stepd/shared/signals.h"
#include "stepd/shared/verdict.h"

#include <signal.h>
#include <string.h>

static const double FILL_LIFE = 1; /* seconds */
static const int FILL_TRIES = 30;  /* nothing adds up while the victim's memory is being freed */

enum event {
    ON_TERM_ASKED,
    ON_KILL_DUE,
    ON_TASKS_OVER,
    EVENT_END
};

static struct step_id id_of(const struct ending *ending)
{
    return ending->facts->accepted.id;
}

static void record_all(struct ending *ending, struct evidence evidence)
{
    for (size_t i = 0; i < evidence.count; i++)
        ending->record(ending, &evidence.records[i]);
    free(evidence.records);
}

/* A cue may come just before the kill, and a job may remove its files just after it. */
static void read_fill(struct ending *ending, enum oom_cause cause, int tries)
{
    struct memory_fill fill = evidence_of_fill(ending->facts, cause, tries);
    if (ending->fill.limit == evidence_limit(ending->facts, cause) &&
        (!fill.limit || fill.shared < ending->fill.shared) &&
        monotonic_seconds() < ending->fill_read_at + FILL_LIFE)
        return;
    ending->fill = fill;
    ending->fill_read_at = monotonic_seconds();
}

static void record_first_kill(struct ending *ending, struct record *kill)
{
    enum oom_cause cause = kill->oom_kill.cause;
    read_fill(ending, cause, FILL_TRIES);
    struct evidence largest = evidence_of_largest(ending->facts, cause, kill->oom_kill.pid);
    ending->record(ending, kill);
    /* Without the witness, only a limit that was reached can have been the cause. */
    struct cgroup_usage usage;
    if (cause || (cgroup_read_usage(id_of(ending), &usage, &(struct err){ 0 }) == 0 &&
                  usage_reached_limit(ending->facts, &usage)))
        ending->record(ending,
                       &(struct record){ .type = RECORD_MEMORY_FILL, .memory_fill = ending->fill });
    record_all(ending, largest);
}

/*
 * The cgroup's oom_kill counter rises before the witness has the victim's name. So wait for the
 * name, and record a kill without one only on the `last_look`.
 */
static void record_victims(struct ending *ending, uint64_t kills, bool last_look)
{
    kills = MIN(kills, MAX_VICTIMS);
    if (kills <= ending->facts->victim_count)
        return;
    struct witness_victim seen[WITNESS_MAX_VICTIMS];
    size_t named = witness_victims(id_of(ending), seen);
    for (uint32_t i;
         (i = ending->facts->victim_count) < kills;) { /* recording may come back here */
        if (i >= named && witness_has(WITNESS_VICTIMS) && !last_look)
            return;
        struct record record = { .type = RECORD_OOM_KILL, .oom_kill.ordinal = i };
        if (i < named) {
            record.oom_kill.pid = seen[i].pid;
            record.oom_kill.resident = seen[i].resident;
            record.oom_kill.cause = seen[i].cause;
            if (seen[i].cause) { /* a limit of the job's own making leaves page cache beside it */
                record.oom_kill.task_memory = seen[i].task_memory;
                record.oom_kill.step_memory = seen[i].step_memory;
            }
            memcpy(record.oom_kill.comm, seen[i].comm, sizeof record.oom_kill.comm - 1);
        }
        if (i == 0 && !ending->came_late)
            record_first_kill(ending, &record);
        else
            ending->record(ending, &record);
    }
}

void ending_check_oom(struct ending *ending)
{
    uint64_t kills;
    struct err ignored;
    if (ending->state && cgroup_read_oom_kills(id_of(ending), WHOLE_STEP, &kills, &ignored) == 0)
        record_victims(ending, kills, false);
}

static void on_oom_cue(void *context)
{
    struct ending *ending = context;
    if (!ending->facts->victim_count)
        read_fill(ending, OOM_CAUSE_UNKNOWN, 1);
    ending_check_oom(ending);
}

static void conclude(void *context)
{
    struct ending *ending = context;
    struct cgroup_usage usage = { 0 };
    struct err err;
    crash_point("after_purge", NULL);
    if (facts_await_host(ending->facts)) {
        cgroup_purge_free(TAKE(ending->purge));
        ending->state = ENDING_AWAITING_HOST;
        ending->record(ending, &(struct record){ .type = RECORD_PROGRESS,
                                                 .progress = { MILESTONE_ONLY_HOST_LEFT } });
        return;
    }
    if (cgroup_read_usage(id_of(ending), &usage, &err) < 0 && err.code != ENOENT) {
        /* An unread counter may hide an OOM kill. The purge calls again. */
        log_error("%s: its result has to wait: %s", step_id_title(id_of(ending)).text, err.text);
        return;
    }
    ending_stop(ending);
    /* On cgroup v1, a cgroup that the job has made and removed takes its counter along. */
    struct witness_victim seen[WITNESS_MAX_VICTIMS];
    usage.oom_kills = MAX(usage.oom_kills, witness_victims(id_of(ending), seen));
    record_victims(ending, MAX(usage.oom_kills, ending->facts->oom_kills), true);
    ending->record(ending, &(struct record){ .type = RECORD_RESULT,
                                             .result = verdict_of(ending->facts, &usage) });
}

static enum ending_state ignore(struct ending *ending)
{
    return ending->state;
}

static enum ending_state send_term(struct ending *ending)
{
    /* An adopter allows only what is left of the grace, whatever the clock has done. */
    int64_t sent_us = ending->facts->term_us;
    double grace = ending->facts->accepted.kill_wait;
    double used = sent_us ? (double)(wall_clock_us() - sent_us) / 1e6 : 0;
    timer_set(&ending->kill_timer, MAX(0, MIN(grace, grace - used)));
    if (sent_us)
        return ENDING_STOPPING;
    signal_step(ending->facts, SIGCONT);
    signal_step(ending->facts, SIGTERM);
    crash_point("after_term", NULL);
    ending->state = ENDING_STOPPING; /* recording may come back here */
    ending->record(
        ending, &(struct record){ .type = RECORD_PROGRESS, .progress = { MILESTONE_TERM_SENT } });
    return ending->state;
}

/* A task epilog may yet start in the cgroup. */
static void stop_killing(void *context)
{
    struct ending *ending = context;
    cgroup_purge_free(TAKE(ending->purge));
}

/* A purge, unlike one round of signals, catches processes that fork. */
static enum ending_state send_kill(struct ending *ending)
{
    ev_timer_stop(main_loop(), &ending->kill_timer);
    ending->kills_tasks = !facts_tasks_over(ending->facts);
    ending->purge = cgroup_purge_start(main_loop(), id_of(ending), stop_killing, ending);
    return ENDING_KILLED;
}

static enum ending_state purge(struct ending *ending)
{
    crash_point("before_purge", NULL);
    ev_timer_stop(main_loop(), &ending->kill_timer);
    cgroup_purge_free(ending->purge);
    ending->purge = cgroup_purge_start(main_loop(), id_of(ending), conclude, ending);
    return ENDING_PURGING;
}

static enum ending_state purge_if_host_is_gone(struct ending *ending)
{
    return facts_await_host(ending->facts) ? ending->state : purge(ending);
}

/* clang-format off */
static enum ending_state (*const actions[ENDING_STATE_END][EVENT_END])(struct ending *) = {
    /*                         ON_TERM_ASKED  ON_KILL_DUE  ON_TASKS_OVER */
    [ENDING_OFF]           = { ignore,        ignore,      ignore },
    [ENDING_RUNNING]       = { send_term,     send_kill,   purge  },
    [ENDING_STOPPING]      = { ignore,        send_kill,   purge  },
    [ENDING_KILLED]        = { ignore,        ignore,      purge  },
    [ENDING_PURGING]      = { ignore,        ignore,      ignore },
    [ENDING_AWAITING_HOST] = { ignore,        ignore,      purge_if_host_is_gone },
};
/* clang-format on */

static void raise_event(struct ending *ending, enum event event)
{
    ending->state = actions[ending->state][event](ending);
}

static void on_kill_timer(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    raise_event(CONTAINER_OF(timer, struct ending, kill_timer), ON_KILL_DUE);
}

bool ending_needs_only_kills(const struct facts *facts)
{
    if (!facts->tasks_started && (facts->failure || facts->stop_us))
        return true;
    return facts_tasks_over(facts) &&
           (!facts->accepted.has_task_epilog ||
            facts->tasks_marked[MARK_EPILOG_DONE] == facts->accepted.task_count);
}

/* The tasks are looked at before the signals, and written down after them. */
static void carry_out_stop(struct ending *ending)
{
    const struct facts *facts = ending->facts;
    struct evidence tasks = { 0 };
    if (ending->state == ENDING_RUNNING && !facts->term_us && !facts->snapshots[AT_STOP])
        tasks = evidence_of_tasks(facts);
    raise_event(ending, facts->stop.force == FORCE_KILL ? ON_KILL_DUE : ON_TERM_ASKED);
    record_all(ending, tasks);
}

void ending_update(struct ending *ending)
{
    const struct facts *facts = ending->facts;
    /* A task's end may have counted OOM kills that the kernel sent no notification for. */
    if (ending->state)
        record_victims(ending, facts->oom_kills, true);
    if (ending->state == ENDING_KILLED && ending->kills_tasks && facts_tasks_over(facts))
        stop_killing(ending);
    if (facts->result_us)
        ending_stop(ending);
    else if (ending_needs_only_kills(facts))
        raise_event(ending, ON_TASKS_OVER);
    else if (facts->stop.force)
        carry_out_stop(ending);
}

void ending_start(struct ending *ending)
{
    if (ending->state || ending->facts->result_us)
        return;
    struct err err;
    /*
     * Whoever watched the step before may have died between freezing it for a kill and thawing it.
     * A step that is not being stopped stays as it is: only a user's SIGSTOP can have frozen it.
     */
    if (!ending->facts->tasks_started || ending->facts->stop_us)
        cgroup_freeze_step(id_of(ending), false);
    uint64_t kills = 0;
    if (ending->facts->tasks_started)
        cgroup_read_oom_kills(id_of(ending), WHOLE_STEP, &kills, &err);
    ending->came_late = kills;
    ev_init(&ending->kill_timer, on_kill_timer);
    ending->oom_watch = oom_watch_start(main_loop(), id_of(ending), on_oom_cue, ending, &err);
    if (!ending->oom_watch && err.code != ENOENT)
        log_warning("%s: OOM kills will show only at its end: %s",
                    step_id_title(id_of(ending)).text, err.text);
    ending->state = ENDING_RUNNING;
    ending_update(ending);
}

void ending_stop(struct ending *ending)
{
    if (!ending->state)
        return;
    ev_timer_stop(main_loop(), &ending->kill_timer);
    oom_watch_free(TAKE(ending->oom_watch));
    cgroup_purge_free(TAKE(ending->purge));
    ending->state = ENDING_OFF;
}
