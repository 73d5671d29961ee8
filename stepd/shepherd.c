/* Keeps the step's facts, and decides when the shepherd's work is done. */
#include "stepd/shepherd.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "stepd/confine/confine.h"
#include "stepd/shared/journal.h"
#include "stepd/shared/shutdown.h"
#include "stepd/shared/verdict_words.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* After this the tasks' statuses go to the disk, without waiting for the result. */
static const double SLOW_HOST_SECONDS = 1;

static void fall_behind(struct shepherd *shepherd, const struct err *err)
{
    if (!shepherd->journal_behind)
        log_error("%s: journal: %s; the daemon is told directly",
                  step_id_title(shepherd->facts.accepted.id).text, err->text);
    shepherd->journal_behind = true;
}

static void write_down(struct shepherd *shepherd, const struct record *record)
{
    struct err err;
    crash_point("before_append", record_name(record->type));
    if (journal_append(shepherd->journal, record, RECORD_HEADER_SIZE + record->size, &err) < 0)
        fall_behind(shepherd, &err);
    crash_point("after_append", record_name(record->type));
}

/* Writes to a deleted journal succeed, but no daemon would find them, so check the link count. */
static bool make_durable(struct shepherd *shepherd)
{
    struct stat file;
    if (shepherd->journal_behind || fdatasync(shepherd->journal) < 0 ||
        fstat(shepherd->journal, &file) < 0 || file.st_nlink == 0)
        return false;
    channel_send(&shepherd->daemon, CONTROL(CONTROL_SYNCED));
    return true;
}

/* With the run folder removed, no later daemon can come for the result. */
static bool is_out_of_reach(const struct shepherd *shepherd)
{
    return !channel_is_open(&shepherd->daemon) && file_is_missing(shepherd->spec_path);
}

static void on_lingered(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    shepherd_try_leaving(CONTAINER_OF(timer, struct shepherd, lingering));
}

/* If a shutdown has ended the tasks, the shepherd's own SIGTERM may be yet to come. */
static bool lingers(struct shepherd *shepherd)
{
    const struct facts *facts = &shepherd->facts;
    if (facts->shutdown_us || shepherd->spec.foreground)
        return false;
    if (!ev_cb(&shepherd->lingering) && shutdown_may_follow(facts)) {
        ev_init(&shepherd->lingering, on_lingered);
        timer_set(&shepherd->lingering, shutdown_margin(facts));
    }
    return ev_is_active(&shepherd->lingering);
}

/* A daemon that had yet to get its last records would take it for dead. */
void shepherd_try_leaving(struct shepherd *shepherd)
{
    if (!facts_finished(&shepherd->facts) || shepherd->daemon.queue)
        return;
    if (shepherd->facts.delivered_us ||
        ((make_durable(shepherd) || is_out_of_reach(shepherd)) && !lingers(shepherd)))
        ev_break(main_loop(), EVBREAK_ALL);
}

static void on_term(UNUSED struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    struct shepherd *shepherd = CONTAINER_OF(watcher, struct shepherd, term);
    uint32_t count = shepherd->facts.incidents[INCIDENT_SHUTDOWN] + 1;
    shepherd_record(shepherd, &(struct record){ .type = RECORD_INCIDENT,
                                                .incident = { INCIDENT_SHUTDOWN, count } });
}

static void on_slow_host(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    fdatasync(CONTAINER_OF(timer, struct shepherd, slow_host)->journal);
}

static void act_on(struct shepherd *shepherd, const struct record *record)
{
    if (record->type == RECORD_PROGRESS && record->progress.milestone == MILESTONE_ONLY_HOST_LEFT) {
        ev_init(&shepherd->slow_host, on_slow_host);
        timer_set(&shepherd->slow_host, SLOW_HOST_SECONDS);
    }
    if (record->type == RECORD_TASK_ENDED && shepherd->adopting)
        task_watch_update(&shepherd->watch, record->task_ended.task);
    notice_record(shepherd, record);
    launcher_update(shepherd);
    stream_act_on(shepherd, record);
    ending_update(&shepherd->ending);
    shepherd_try_leaving(shepherd);
}

void shepherd_record(struct shepherd *shepherd, struct record *record)
{
    if (!facts_add(&shepherd->facts, record))
        return;
    /* The daemon comes first, since the disk may hang. */
    crash_point("before_tell", record_name(record->type));
    channel_send_records(&shepherd->daemon, (const uint8_t *)record,
                         RECORD_HEADER_SIZE + record->size);
    write_down(shepherd, record);
    act_on(shepherd, record);
}

void shepherd_learn(struct shepherd *shepherd, struct record *record)
{
    /* What comes before BEGIN is in the journal already. */
    if (!facts_add(&shepherd->facts, record) || !shepherd->begun)
        return;
    write_down(shepherd, record);
    act_on(shepherd, record);
}

static void record_for_ending(struct ending *ending, struct record *record)
{
    struct shepherd *shepherd = CONTAINER_OF(ending, struct shepherd, ending);
    AUTO_FREE char *what = NULL;
    if (record->type == RECORD_OOM_KILL)
        what = oom_kill_describe(&shepherd->facts, &record->oom_kill);
    else if (record->type == RECORD_RESULT && record->result.verdict == VERDICT_ORPHANED &&
             shepherd->relay) /* srun can only call it an unknown signal */
        what = xstrdup("the node's software failed, and a task has no exit status");
    if (what) {
        AUTO_FREE char *line =
            xasprintf("drover: %s: %s", step_id_title(shepherd->facts.accepted.id).text, what);
        notice_write(shepherd, line);
    }
    if (record->type == RECORD_RESULT)
        notice_oom_kills(shepherd, record->result.oom_kills);
    shepherd_record(shepherd, record);
}

/* The launch goes deeper than a shepherd that waits. No mapping lies that close beneath a stack. */
__attribute__((noinline)) static void trim_stack(void)
{
    const uintptr_t page = (uintptr_t)getpagesize(), size = 64 * KIB;
    char *frame = __builtin_frame_address(0);
    char *end = frame - KIB - ((uintptr_t)frame - KIB) % page;
    madvise(end - size, size, MADV_DONTNEED);
}

void shepherd_confine(struct shepherd *shepherd)
{
    struct err err;
    struct phrase title = step_id_title(shepherd->facts.accepted.id);
    spec_drop_commands(&shepherd->spec);
    malloc_trim(0);
    if (confine(title.text, &err) < 0)
        log_warning("%s: its shepherd runs unconfined: %s", title.text, err.text);
    trim_stack();
}

void shepherd_begin(struct shepherd *shepherd)
{
    struct err err;
    shepherd->begun = true;
    shepherd->journal = journal_open(shepherd->spec.journal, &err);
    if (shepherd->journal < 0)
        fall_behind(shepherd, &err);
    shepherd->ending = (struct ending){ .facts = &shepherd->facts, .record = record_for_ending };

    children_watch(shepherd);
    ev_signal_init(&shepherd->term, on_term, SIGTERM);
    if (!shepherd->spec.foreground)
        ev_signal_start(main_loop(), &shepherd->term);
    if (shepherd->adopting) {
        crash_point("before_adopt", NULL);
        launcher_reopen_stderr(shepherd);
        stream_adopt(shepherd);
        shepherd_confine(shepherd);
    } else if (shepherd->facts.placement.has_stream) {
        stream_start(shepherd);
    } else {
        launcher_start(shepherd);
    }
    ending_start(&shepherd->ending);
    if (shepherd->adopting)
        ending_check_oom(&shepherd->ending);
    shepherd_try_leaving(shepherd);
}
