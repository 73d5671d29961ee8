#include "slurmd/diag/step_events.h"

#include "common/alloc.h"
#include "common/log.h"
#include "common/loop.h"
#include "slurmd/diag/events.h"
#include "slurmd/diag/metrics.h"
#include "slurmd/diag/wording.h"
#include "slurmd/jobs/job.h"
#include "stepd/shared/verdict_words.h"

#include <string.h>
#include <sys/wait.h>

static bool caught_up;

static void describe_start(struct event *event, const struct task_started *start)
{
    event->type = EVENT_START;
    event->pid = start->pid;
    snprintf(event->text, sizeof event->text, "started for user %u, as pid %d", event->uid,
             start->pid);
}

static void describe_kill(struct event *event, const struct facts *facts,
                          const struct oom_kill *kill)
{
    AUTO_FREE char *text = oom_kill_describe(facts, kill);
    event->type = EVENT_OOM_KILL;
    event->pid = kill->pid;
    event->count = kill->ordinal + 1;
    event->resident = kill->resident;
    event->limit = oom_cause_limit(facts, kill->cause);
    text_copy(event->name, sizeof event->name, kill->comm);
    text_copy(event->reason, sizeof event->reason, oom_cause_name(kill->cause));
    text_copy(event->text, sizeof event->text, text);
}

static void describe_incident(struct event *event, const struct incident *incident)
{
    enum incident_kind kind = incident->kind;
    bool changes_hands = kind == INCIDENT_SHEPHERD_DIED || kind == INCIDENT_SHEPHERD_SILENT ||
                         kind == INCIDENT_DAEMON_WATCHES || kind == INCIDENT_DAEMON_RESTARTED;
    event->type = changes_hands ? EVENT_ADOPTION : EVENT_INCIDENT;
    event->count = incident->count;
    text_copy(event->reason, sizeof event->reason, incident_words(kind).name);
    snprintf(event->text, sizeof event->text, "%s%s", incident_words(kind).text, incident->detail);
}

static void describe_end(struct event *event, const struct facts *facts)
{
    const struct result *result = &facts->result;
    const char *verdict = verdict_name(result->verdict);
    int status = result->status;
    event->type = EVENT_END;
    event->status = status;
    event->count = result->oom_kills;
    event->limit = facts_memory_limit(facts);
    event->peak = result->peak;
    event->cpu_us = result->user_us + result->system_us;
    event->measured = result->measured;
    text_copy(event->reason, sizeof event->reason, verdict);
    if (status == NO_STATUS)
        snprintf(event->text, sizeof event->text, "%s, with no exit status", verdict);
    else if (WIFSIGNALED(status))
        snprintf(event->text, sizeof event->text, "%s, by signal %d", verdict, WTERMSIG(status));
    else
        snprintf(event->text, sizeof event->text, "%s, with exit code %d", verdict,
                 WEXITSTATUS(status));
}

/* Returns whether the record makes an event. */
static bool describe(struct event *event, const struct facts *facts, const struct record *record,
                     uint32_t tasks_started)
{
    const struct accepted *step = &facts->accepted;
    *event = (struct event){
        .time_us = record->time_us, step->id, step->uid, step->array_job, step->array_task
    };
    if (record->type == RECORD_TASK_STARTED && tasks_started == 1)
        describe_start(event, &record->task_started);
    else if (record->type == RECORD_OOM_KILL)
        describe_kill(event, facts, &record->oom_kill);
    else if (record->type == RECORD_INCIDENT)
        describe_incident(event, &record->incident);
    else if (record->type == RECORD_RESULT)
        describe_end(event, facts);
    return event->type;
}

static void publish(struct event *event, const struct facts *facts, const struct record *record)
{
    if (event->type == EVENT_END && record->result.verdict == VERDICT_ORPHANED) {
        struct event orphan = *event;
        AUTO_FREE char *text = wording_summary(facts);
        orphan.type = EVENT_ORPHAN;
        text_copy(orphan.text, sizeof orphan.text, text);
        events_publish(&orphan);
    }
    metrics_count(facts, record);
    events_publish(event);
}

static void log_unkillable(const struct step *step, const struct process_snapshot *process)
{
    AUTO_FREE char *text = wording_process(process);
    log_error("%s: after SIGKILL, %s", step_id_title(step->id).text, text);
}

void step_events_emit(const struct step *step, const struct record *record)
{
    struct event event;
    const struct launch_failed *failure = &record->launch_failed;
    if (record->type == RECORD_TASK_STARTED && step->facts.tasks_started == 1 && step->arrived_at)
        metrics_count_launch(monotonic_seconds() - step->arrived_at);
    if (record->type == RECORD_LAUNCH_FAILED)
        log_at(failure->fault == FAULT_USER ? LEVEL_INFO : LEVEL_ERROR,
               "%s: the launch failed at stage %s: %s", step_id_title(step->id).text,
               failure->stage, failure->text);
    else if (record->type == RECORD_SNAPSHOT && record->snapshot.occasion == AT_UNKILLABLE)
        log_unkillable(step, &record->snapshot.process);
    else if (caught_up && describe(&event, &step->facts, record, step->facts.tasks_started))
        publish(&event, &step->facts, record);
    else
        log_debug("%s: %s", step_id_title(step->id).text, record_name(record->type));
}

/* The events that earlier daemons made. */
struct told {
    struct event *events;
    size_t count;
    int64_t horizon_us; /* what is older may have been told, and evicted since */
};

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->time_us != b->time_us)
        return a->time_us < b->time_us ? -1 : 1;
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    return memcmp(&a->id, &b->id, sizeof a->id);
}

static struct told recall(void)
{
    const struct event_file *kept = events_kept();
    struct told told = { xcalloc(kept->count + 1, sizeof *told.events) };
    for (size_t i = 0; i < kept->count; i++)
        told.count += event_file_read(kept->fd, kept->places[i], &told.events[told.count]);
    /* Shepherds report out of order, so an evicted event can be later than the oldest kept. */
    for (size_t i = 0; kept->count >= LATEST_EVENTS && i + LATEST_EVENTS / 2 < told.count; i++)
        if (told.events[i].time_us > told.horizon_us)
            told.horizon_us = told.events[i].time_us;
    qsort(told.events, told.count, sizeof *told.events, compare_events);
    return told;
}

static bool was_told(const struct told *told, const struct event *event)
{
    return event->time_us <= told->horizon_us ||
           bsearch(event, told->events, told->count, sizeof *event, compare_events);
}

static void catch_up_on(const struct facts *facts, const struct told *told)
{
    struct record_cursor cursor = { facts->log, facts->log_size };
    struct event event;
    uint32_t tasks_started = 0;
    for (struct record record; records_next(&cursor, &record);) {
        tasks_started += record.type == RECORD_TASK_STARTED;
        if (describe(&event, facts, &record, tasks_started) && !was_told(told, &event))
            publish(&event, facts, &record);
    }
}

void step_events_catch_up(void)
{
    struct told told = recall();
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            catch_up_on(&step->facts, &told);
    free(told.events);
    caught_up = true;
}
