#include "slurmd/diag/account.h"

#include "common/alloc.h"
#include "slurmd/diag/account_evidence.h"
#include "slurmd/diag/account_gpus.h"
#include "slurmd/diag/wording.h"
#include "stepd/shared/verdict.h"
#include "stepd/shared/verdict_words.h"

enum {
    MAX_LISTED_INCIDENTS = 64
};

void account_identify(json_t *account, const struct facts *facts)
{
    const struct accepted *accepted = &facts->accepted;
    bool in_array = accepted->array_task != NOT_IN_ARRAY;
    put_number(account, "job", accepted->id.job);
    put_text(account, "step", step_label(accepted->id.step).text);
    put_number(account, "restart", accepted->id.restart);
    put(account, "array_job", in_array ? json_integer(accepted->array_job) : NULL);
    put(account, "array_task", in_array ? json_integer(accepted->array_task) : NULL);
    put_text(account, "name", accepted->name);
    put_number(account, "uid", accepted->uid);
    put_number(account, "tasks", accepted->task_count);
    put_time(account, "accepted", facts->accepted_us);
    put_time(account, "started", facts->started_us);
    put_known(account, "limit_bytes", facts_memory_limit(facts));
}

/* How many tasks' statuses came from each collector. */
static void add_sources(json_t *account, const struct facts *facts)
{
    static const char *const names[] = {
        [SOURCE_LOST] = "lost",
        [SOURCE_SHEPHERD] = "shepherd",
        [SOURCE_DAEMON] = "daemon",
        [SOURCE_WITNESS] = "witness",
    };
    json_t *sources = put_object(account, "status_from");
    for (uint32_t source = SOURCE_LOST; source < COUNT_OF(names); source++) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < facts->accepted.task_count; i++)
            count += facts->tasks[i].end.source == source;
        if (count)
            put_number(sources, names[source], count);
    }
}

static void add_first_failure(json_t *account, const struct facts *facts)
{
    struct first_failure first = first_failure_of(facts);
    put(account, "first_failure", NULL);
    if (!first.time_us)
        return;
    json_t *failure = put_object(account, "first_failure");
    AUTO_FREE char *text = wording_failure(facts, &first);
    put_time(failure, "time", first.time_us);
    put_text(failure, "verdict", verdict_name(first.verdict));
    put(failure, "task", first.task ? json_integer(first.rank) : NULL);
    put_status(failure, first.status);
    put(failure, "sender", account_of_sender(first.sender));
    put_text(failure, "text", text);
}

static void add_outcome(json_t *account, const struct facts *facts)
{
    bool over = facts->result_us;
    AUTO_FREE char *summary = wording_summary(facts);
    AUTO_FREE char *advice = wording_advice(facts);
    enum verdict verdict = facts->result.verdict;
    bool may_be_for_gpu = verdict == VERDICT_FAILED || verdict == VERDICT_SIGNALED ||
                          verdict == VERDICT_CANCELLED || verdict == VERDICT_TIMEOUT;
    put_text(account, "verdict", over ? verdict_name(facts->result.verdict) : "running");
    put_status(account, over ? facts->result.status : NO_STATUS);
    put_time(account, "ended", facts->result_us);
    put_text(account, "summary", summary);
    put_text(account, "advice", (may_be_for_gpu ? gpu_errors_advice(facts) : NULL) ?: advice);
    put_text(account, "stop_reason", facts->stop_us ? stop_words(facts->stop.reason).name : NULL);
    put_time(account, "stopped", facts->stop_us);
    put_text(account, "failed_stage", facts->failure ? facts->failure->stage : NULL);
    put_text(account, "delivery", over ? delivery_words(facts->delivery).name : NULL);
    put_text(account, "delivery_text", over ? delivery_words(facts->delivery).text : NULL);
    put_text(account, "waiting", NULL);
    put_time(account, "delivered", facts->delivered_us);
    add_sources(account, facts);
    add_first_failure(account, facts);
}

static json_t *seconds_if(bool measured, uint64_t us)
{
    return measured ? json_real((double)us / 1e6) : NULL;
}

static void add_totals(json_t *account, const struct cgroup_usage *usage)
{
    bool has_peak = usage->measured & MEASURED_PEAK;
    put(account, "peak_bytes", has_peak ? json_integer((json_int_t)usage->peak) : NULL);
    put_known(account, "job_peak_bytes", usage->job_peak);
    put(account, "stalled_seconds",
        seconds_if(usage->measured & MEASURED_STALL, usage->stalled_us));
    put(account, "cpu_seconds",
        seconds_if(usage->measured & MEASURED_CPU, usage->user_us + usage->system_us));
}

static void add_memory(json_t *account, const struct facts *facts)
{
    const struct result *result = &facts->result;
    enum oom_cause cause = facts->victim_count ? facts->victims[0].cause : OOM_CAUSE_UNKNOWN;
    put_number(account, "oom_kills", facts->oom_kills);
    put_text(account, "oom_cause",
             facts->oom_kills ? oom_cause_name(facts->result_us ? result->oom_cause : cause)
                              : NULL);
    put_flag(account, "reached_limit", result->reached_limit);
    put_number(account, "peak_resident_bytes", MAX(facts->peak_resident, result->peak_resident));
    add_totals(account, &(struct cgroup_usage){ .peak = result->peak,
                                                .job_peak = result->job_peak,
                                                .stalled_us = result->stalled_us,
                                                .user_us = result->user_us,
                                                .system_us = result->system_us,
                                                .measured = result->measured });
}

static void add_victim(json_t *victim, const struct facts *facts, const struct record *record)
{
    const struct oom_kill *kill = &record->oom_kill;
    AUTO_FREE char *text = oom_kill_describe(facts, kill);
    put_time(victim, "time", record->time_us);
    put_known(victim, "pid", kill->pid);
    put_text(victim, "comm", kill->pid ? kill->comm : NULL);
    put_known(victim, "resident_bytes", kill->resident);
    put_text(victim, "cause", oom_cause_name(kill->cause));
    put_text(victim, "text", text);
}

static void add_incident(json_t *incident, const struct record *record)
{
    struct words words = incident_words(record->incident.kind);
    put_time(incident, "time", record->time_us);
    put_text(incident, "kind", words.name);
    AUTO_FREE char *text = xasprintf("%s%s", words.text, record->incident.detail);
    put_text(incident, "text", text);
}

static void add_sample(json_t *sample, const struct record *record)
{
    put_time(sample, "time", record->time_us);
    put_number(sample, "memory_bytes", record->sample.memory);
    put_number(sample, "resident_bytes", record->sample.resident);
}

/* Only the records themselves know when each thing happened. */
static void add_timeline(json_t *account, const struct facts *facts)
{
    json_t *victims = put_array(account, "victims");
    json_t *incidents = put_array(account, "incidents");
    json_t *samples = put_array(account, "samples");
    struct record_cursor cursor = { facts->log, facts->log_size };
    for (struct record record; records_next(&cursor, &record);) {
        if (record.type == RECORD_OOM_KILL)
            add_victim(append_object(victims), facts, &record);
        else if (record.type == RECORD_SAMPLE)
            add_sample(append_object(samples), &record);
        else if (record.type == RECORD_INCIDENT)
            add_incident(append_object(incidents), &record);
        if (json_array_size(incidents) > MAX_LISTED_INCIDENTS)
            json_array_remove(incidents, 0);
    }
}

json_t *account_of(const struct facts *facts)
{
    json_t *account = json_object();
    account_identify(account, facts);
    add_outcome(account, facts);
    add_memory(account, facts);
    add_timeline(account, facts);
    account_add_evidence(account, facts);
    account_add_gpus(account, facts);
    return account;
}

void account_add_usage(json_t *account, const struct facts *facts, const struct cgroup_usage *usage)
{
    put_number(account, "memory_bytes", usage->memory);
    put_number(account, "resident_bytes", usage->resident);
    put_number(account, "peak_resident_bytes", MAX(facts->peak_resident, usage->resident));
    put_number(account, "oom_kills", MAX(usage->oom_kills, facts->oom_kills));
    put_flag(account, "reached_limit", usage_reached_limit(facts, usage));
    add_totals(account, usage);
}
