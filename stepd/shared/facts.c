#include "stepd/shared/facts.h"

#include "common/alloc.h"
#include "stepd/shared/gpu_facts.h"

#include <string.h>

static bool add_accepted(struct facts *facts, const struct record *record)
{
    if (facts->accepted_us || record->accepted.task_count > MAX_TASKS_PER_STEP)
        return false;
    facts->accepted = record->accepted;
    facts->accepted_us = record->time_us;
    facts->tasks = xcalloc(facts->accepted.task_count, sizeof *facts->tasks);
    return true;
}

static bool add_task_started(struct facts *facts, const struct record *record)
{
    const struct task_started *start = &record->task_started;
    if (start->task >= facts->accepted.task_count || start->pid <= 0 ||
        facts->tasks[start->task].start.pid)
        return false;
    facts->tasks[start->task].start = *start;
    if (!facts->tasks_started++)
        facts->started_us = record->time_us;
    return true;
}

static bool add_launch_failed(struct facts *facts, const struct record *record)
{
    if (facts->failure)
        return false;
    facts->failure = xmemdup(&record->launch_failed, sizeof record->launch_failed);
    facts->failed_before_stop = !facts->stop_us;
    return true;
}

static bool add_task_ended(struct facts *facts, const struct record *record)
{
    const struct task_ended *end = &record->task_ended;
    if (end->task >= facts->accepted.task_count || !end->source)
        return false;
    struct task_ended *known = &facts->tasks[end->task].end;
    bool found_after_all = known->source == SOURCE_LOST && end->source != SOURCE_LOST;
    if (known->source && !found_after_all)
        return false;
    facts->tasks_ended += !known->source;
    facts->ended_us = MAX(facts->ended_us, record->time_us);
    facts->oom_kills = MAX(facts->oom_kills, end->oom_kills);
    *known = *end;
    return true;
}

static bool add_oom_kill(struct facts *facts, const struct record *record)
{
    if (record->oom_kill.ordinal != facts->victim_count || facts->victim_count == MAX_VICTIMS)
        return false;
    facts->victims = xreallocarray(facts->victims, facts->victim_count + 1, sizeof *facts->victims);
    facts->victims[facts->victim_count++] = record->oom_kill;
    facts->oom_kills = MAX(facts->oom_kills, facts->victim_count);
    return true;
}

/*
 * A later stop counts only if it is more forceful, or is the first STOP_ABORT (REQUEST_ABORT_JOB),
 * after which the controller wants no report.
 */
static bool add_stop(struct facts *facts, const struct record *record)
{
    bool aborts = record->stop.reason == STOP_ABORT && facts->stop.reason != STOP_ABORT;
    if (record->stop.force <= facts->stop.force && !aborts)
        return false;
    if (!facts->stop_us) {
        facts->stop_interrupted = !facts_tasks_over(facts);
        facts->stop_us = record->time_us;
    }
    if (!facts->stop.reason || aborts)
        facts->stop.reason = record->stop.reason;
    facts->stop.force = MAX(facts->stop.force, record->stop.force);
    return true;
}

static bool add_result(struct facts *facts, const struct record *record)
{
    if (facts->result_us || !record->result.verdict)
        return false;
    facts->result = record->result;
    facts->result_us = record->time_us;
    facts->oom_kills = MAX(facts->oom_kills, facts->result.oom_kills);
    return true;
}

static bool add_delivered(struct facts *facts, const struct record *record)
{
    /* A result that was kept for a forgotten launch may be taken after all. */
    bool is_taken = facts->delivery == DELIVERY_STALE && record->delivered.how != DELIVERY_STALE;
    if (facts->delivered_us && !is_taken)
        return false;
    facts->delivery = record->delivered.how;
    facts->delivered_us = record->time_us;
    return true;
}

static bool add_incident(struct facts *facts, const struct record *record)
{
    const struct incident *incident = &record->incident;
    if (incident->kind >= INCIDENT_KIND_END || incident->count <= facts->incidents[incident->kind])
        return false;
    facts->incidents[incident->kind] = incident->count;
    if (incident->kind == INCIDENT_SHUTDOWN)
        facts->shutdown_us = MAX(facts->shutdown_us, record->time_us);
    return true;
}

static bool add_sample(struct facts *facts, const struct record *record)
{
    uint64_t ordinal = record->sample.ordinal, bit = UINT64_C(1) << ordinal % 64;
    if (ordinal >= MAX_SAMPLES || facts->sampled[ordinal / 64] & bit)
        return false;
    facts->sampled[ordinal / 64] |= bit;
    facts->peak_resident = MAX(facts->peak_resident, record->sample.resident);
    return true;
}

static bool add_placement(struct facts *facts, const struct record *record)
{
    const struct placement *placement = &record->placement;
    if (facts->placement.node_count || placement->node_rank >= placement->node_count ||
        placement->node_count > MAX_NODES_PER_STEP)
        return false;
    facts->placement = *placement;
    return true;
}

static bool add_task_ids(struct facts *facts, const struct record *record)
{
    const struct task_ids *ids = &record->task_ids;
    if (!ids->count || ids->count > COUNT_OF(ids->ids) ||
        (uint64_t)ids->first + ids->count > facts->accepted.task_count ||
        facts->tasks[ids->first].has_id)
        return false;
    for (uint32_t i = 0; i < ids->count; i++) {
        facts->tasks[ids->first + i].global_id = ids->ids[i];
        facts->tasks[ids->first + i].has_id = true;
    }
    return true;
}

static bool add_task_mark(struct facts *facts, const struct record *record)
{
    const struct task_mark *mark = &record->task_mark;
    if (mark->task >= facts->accepted.task_count || mark->kind >= MARK_KIND_END ||
        facts->tasks[mark->task].marked[mark->kind])
        return false;
    facts->tasks[mark->task].marked[mark->kind] = true;
    facts->tasks_marked[mark->kind]++;
    return true;
}

static bool add_progress(struct facts *facts, const struct record *record)
{
    if (record->progress.milestone >= MILESTONE_END || facts->reached[record->progress.milestone])
        return false;
    facts->reached[record->progress.milestone] = true;
    if (record->progress.milestone == MILESTONE_TERM_SENT)
        facts->term_us = record->time_us;
    if (record->progress.milestone == MILESTONE_ARRAY_IDS_DROPPED)
        facts->accepted.array_task = NOT_IN_ARRAY;
    return true;
}

/* A range that overlaps an earlier one is a repeat, whose usage must not count twice. */
static bool add_ranks_done(struct facts *facts, const struct record *record)
{
    const struct ranks_done *done = &record->ranks_done;
    if (done->first > done->last || done->last >= facts->placement.node_count)
        return false;
    if (!facts->rank_is_done)
        facts->rank_is_done = xcalloc(facts->placement.node_count, 1);
    size_t count = done->last - done->first + 1;
    if (memchr(facts->rank_is_done + done->first, true, count))
        return false;
    memset(facts->rank_is_done + done->first, true, count);
    facts->ranks_done += count;
    return true;
}

static bool add_snapshot(struct facts *facts, const struct record *record)
{
    const struct snapshot *snapshot = &record->snapshot;
    if (!snapshot->occasion || snapshot->occasion >= OCCASION_END ||
        snapshot->ordinal != facts->snapshots[snapshot->occasion] ||
        snapshot->ordinal == MAX_SNAPSHOTS ||
        (snapshot->occasion == AT_STOP && snapshot->task >= facts->accepted.task_count))
        return false;
    facts->snapshots[snapshot->occasion]++;
    return true;
}

static bool add_memory_fill(struct facts *facts, const struct record *record)
{
    if (facts->fill.limit || !record->memory_fill.limit)
        return false;
    facts->fill = record->memory_fill;
    return true;
}

static bool add_energy(struct facts *facts, const struct record *record)
{
    if (record->energy.stage <= facts->energy.stage || facts->energy.stage > ENERGY_RUNNING)
        return false;
    facts->energy = record->energy;
    return true;
}

static bool (*const adders[RECORD_TYPE_END])(struct facts *, const struct record *) = {
    [RECORD_ACCEPTED] = add_accepted,
    [RECORD_TASK_STARTED] = add_task_started,
    [RECORD_LAUNCH_FAILED] = add_launch_failed,
    [RECORD_TASK_ENDED] = add_task_ended,
    [RECORD_OOM_KILL] = add_oom_kill,
    [RECORD_STOP] = add_stop,
    [RECORD_RESULT] = add_result,
    [RECORD_DELIVERED] = add_delivered,
    [RECORD_INCIDENT] = add_incident,
    [RECORD_SAMPLE] = add_sample,
    [RECORD_PLACEMENT] = add_placement,
    [RECORD_TASK_IDS] = add_task_ids,
    [RECORD_TASK_MARK] = add_task_mark,
    [RECORD_PROGRESS] = add_progress,
    [RECORD_RANKS_DONE] = add_ranks_done,
    [RECORD_SNAPSHOT] = add_snapshot,
    [RECORD_MEMORY_FILL] = add_memory_fill,
    [RECORD_GPU_HELD] = facts_add_gpu_held,
    [RECORD_GPU_USE] = facts_add_gpu_use,
    [RECORD_TASK_GPU] = facts_add_task_gpu,
    [RECORD_GPU_ERROR] = facts_add_gpu_error,
    [RECORD_ENERGY] = add_energy,
};

bool facts_add(struct facts *facts, struct record *record)
{
    /* A newer release may have written types that this one does not know. */
    if (record->type >= RECORD_TYPE_END || !adders[record->type])
        return false;
    size_t length = record_seal(record);
    if (!adders[record->type](facts, record))
        return false;
    facts->log = xreallocarray(facts->log, facts->log_size + length, 1);
    memcpy(facts->log + facts->log_size, record, length);
    facts->log_size += length;
    return true;
}

bool records_next(struct record_cursor *cursor, struct record *record)
{
    size_t length = record_parse(cursor->at, cursor->left, record);
    if (!length)
        return false;
    cursor->at += length;
    cursor->left -= length;
    return true;
}

void facts_add_all(struct facts *to, const struct facts *from)
{
    struct record_cursor cursor = { from->log, from->log_size };
    for (struct record record; records_next(&cursor, &record);)
        facts_add(to, &record);
}

bool facts_tasks_over(const struct facts *facts)
{
    if (!facts->accepted.task_count)
        return facts->stop_us;
    return facts->tasks_ended == facts->accepted.task_count;
}

bool facts_await_host(const struct facts *facts)
{
    return facts->accepted.has_host && !facts->reached[MILESTONE_HOST_GONE];
}

bool facts_finished(const struct facts *facts)
{
    return facts->result_us &&
           (!facts->placement.has_stream || facts->reached[MILESTONE_STREAM_CLOSED]);
}

bool facts_aborted(const struct facts *facts)
{
    return facts->stop.reason == STOP_ABORT && facts->stop_interrupted;
}

uint64_t facts_memory_limit(const struct facts *facts)
{
    return facts->accepted.step_memory ? facts->accepted.step_memory : facts->accepted.job_memory;
}

bool facts_know_energy(const struct facts *facts)
{
    const struct energy *energy = &facts->energy;
    return energy->stage == ENERGY_MEASURED ||
           (energy->stage == ENERGY_RUNNING && !facts->result_us && energy->joules);
}

bool facts_pid_is_task(const struct facts *facts, pid_t pid)
{
    for (uint32_t i = 0; pid && i < facts->accepted.task_count; i++)
        if (facts->tasks[i].start.pid == pid)
            return true;
    return false;
}

uint32_t facts_rank_of(const struct facts *facts, uint32_t task)
{
    return facts->tasks[task].has_id ? facts->tasks[task].global_id : task;
}

void facts_clear(struct facts *facts)
{
    free(facts->tasks);
    free(facts->failure);
    free(facts->victims);
    free(facts->gpus);
    free(facts->gpu_errors);
    free(facts->rank_is_done);
    free(facts->log);
    *facts = (struct facts){ 0 };
}
