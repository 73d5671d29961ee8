#include "slurmd/stand_in/streams.h"

#include "common/loop.h"
#include "common/process.h"
#include "common/unix_socket.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/jobs/stand_in.h"
#include "slurmd/steps/srun.h"
#include "stepd/shared/journal.h"
#include "stepd/shared/shutdown.h"
#include "stepd/shared/spec.h"
#include "stepd/shared/task_end.h"

#include <string.h>
#include <uthash.h>

struct held_step {
    struct fd_store store;
    struct facts facts;
    struct channel shepherd;
    struct srun_link srun;
    bool is_followed, is_current; /* the second once its shepherd or journal has said all */
    bool asks_witness;
    bool has_told_daemon; /* of records, which die unread if it never moves again */
    UT_hash_handle hh;
};

/* A daemon that is back by then runs the task epilog, or adopts the output, before srun hears. */
static const int64_t FAILURE_DELAY_US = 2000000;

static struct held_step *steps;
static bool is_acting;
static struct channel *stalled_daemon; /* it records what srun is told; NULL once it has died */

/* Such a step may take its job back to the queue, so its srun must not go on before that. */
static bool is_for_the_daemon(const struct facts *facts)
{
    for (uint32_t i = 0; i < facts->victim_count; i++)
        if (facts->victims[i].cause == OOM_CAUSE_NODE &&
            node.conf->node_oom_policy == NODE_OOM_REQUEUE)
            return true;
    return facts->result.verdict == VERDICT_ORPHANED || shutdown_may_follow(facts) ||
           shutdown_may_have_ended(facts);
}

static void tell_srun(struct held_step *step)
{
    const struct facts *facts = &step->facts;
    step->srun.hurries_failures = wall_clock_us() - facts->ended_us > FAILURE_DELAY_US;
    if (is_acting && step->is_current && facts->accepted_us && !is_for_the_daemon(facts))
        srun_advance(&step->srun);
}

static void on_poke(struct srun_link *srun)
{
    tell_srun(CONTAINER_OF(srun, struct held_step, srun));
}

static void tell_stalled_daemon(struct held_step *step, const struct record *record)
{
    uint8_t bytes[sizeof step->store.id + sizeof *record];
    size_t size = RECORD_HEADER_SIZE + record->size;
    memcpy(mempcpy(bytes, &step->store.id, sizeof step->store.id), record, size);
    channel_send(stalled_daemon,
                 CONTROL(CONTROL_RECORDS, .bytes = bytes, .size = sizeof step->store.id + size));
    step->has_told_daemon = true;
}

/* With its shepherd gone and no daemon, the journal has no other writer. */
static void write_down(struct held_step *step, const uint8_t *records, size_t size)
{
    if (channel_send_records(&step->shepherd, records, size) || !is_acting)
        return;
    struct err told_again;
    AUTO_FREE char *journal = spool_journal_path(step->store.id);
    journal_merge(journal, &step->facts, &told_again);
}

static void on_record(struct srun_link *srun, struct record *record)
{
    struct held_step *step = CONTAINER_OF(srun, struct held_step, srun);
    if (!facts_add(&step->facts, record))
        return;
    if (stalled_daemon)
        tell_stalled_daemon(step, record);
    else
        write_down(step, (const uint8_t *)record, RECORD_HEADER_SIZE + record->size);
}

static void on_message(struct channel *shepherd, struct control_message *message)
{
    struct held_step *step = CONTAINER_OF(shepherd, struct held_step, shepherd);
    fd_store_take_message(&step->store, message);
    step->is_current |= message->kind == CONTROL_PONG;
    struct record_cursor cursor = { message->bytes, message->size };
    for (struct record record; message->kind == CONTROL_RECORDS && records_next(&cursor, &record);)
        facts_add(&step->facts, &record);
    if (step->facts.reached[MILESTONE_STREAM_CLOSED])
        fd_store_drop(&step->store);
    tell_srun(step);
}

static void read_journal(struct channel *shepherd)
{
    struct held_step *step = CONTAINER_OF(shepherd, struct held_step, shepherd);
    struct err left_to_the_daemon;
    AUTO_FREE char *journal = spool_journal_path(step->store.id);
    journal_read(journal, &step->facts, &left_to_the_daemon);
    step->is_current = true;
}

static void follow(struct held_step *step)
{
    struct err gone;
    AUTO_FREE char *spec = step_spec_path(step->store.id);
    AUTO_FREE char *path = spec_socket_path(spec);
    int connection = unix_connect(path, SOCK_SEQPACKET, &gone);
    step->is_followed = true;
    step->is_current = false;
    if (connection < 0) {
        read_journal(&step->shepherd);
        return;
    }
    channel_open(&step->shepherd, connection);
    channel_send(&step->shepherd, CONTROL(CONTROL_PING));
}

static void open_evidence(struct held_step *step)
{
    struct err none;
    struct step_spec spec = { 0 };
    AUTO_FREE char *path = step_spec_path(step->store.id);
    step->asks_witness = true;
    if (spec_read(&spec, path, &none) == 0 && spec_open_cgroups(&spec, &none) == 0 &&
        !witness_present())
        witness_open(node.name, &none);
    spec_clear(&spec);
}

static void ask_witness(struct held_step *step)
{
    struct facts *facts = &step->facts;
    if (facts->tasks_ended >= facts->tasks_started)
        return;
    if (!step->asks_witness)
        open_evidence(step);
    struct record record;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        if (!facts->tasks[i].end.source && task_end_from_witness(facts, i, &record) > 0)
            facts_add(facts, &record);
}

static struct held_step *add_step(struct step_id id)
{
    struct held_step *step = NEW(struct held_step);
    step->store.id = id;
    step->shepherd = (struct channel){ on_message, read_journal };
    step->srun = (struct srun_link){ &step->facts, on_record, on_poke };
    HASH_ADD(hh, steps, store.id, sizeof id, step);
    return step;
}

static void forget(struct held_step *step)
{
    HASH_DEL(steps, step);
    fd_store_drop(&step->store);
    channel_close(&step->shepherd);
    srun_forget(&step->srun);
    facts_clear(&step->facts);
    free(step);
}

void streams_take_message(struct control_message *message)
{
    struct step_id id;
    struct held_step *step;
    if (message->size != sizeof id)
        return;
    memcpy(&id, message->bytes, sizeof id);
    HASH_FIND(hh, steps, &id, sizeof id, step);
    if (!step && message->kind == CONTROL_HOLD)
        step = add_step(id);
    if (step && message->kind == CONTROL_RELEASE && message->number == EVERY_SLOT)
        forget(step);
    else if (step && (message->fd >= 0 || message->kind == CONTROL_RELEASE))
        fd_store_take_message(&step->store, message);
}

void streams_hand_over(struct channel *daemon)
{
    for (const struct held_step *step = steps; step; step = step->hh.next)
        fd_store_hand_over(&step->store, daemon);
}

bool streams_are_empty(void)
{
    return !steps;
}

void streams_act(void)
{
    struct held_step *step, *next;
    is_acting = true;
    stalled_daemon = NULL;
    HASH_ITER(hh, steps, step, next) {
        if (!step->is_followed)
            follow(step);
        if (step->has_told_daemon)
            write_down(step, step->facts.log, step->facts.log_size);
        step->has_told_daemon = false;
        if (!channel_is_open(&step->shepherd))
            ask_witness(step);
        tell_srun(step);
        if ((facts_finished(&step->facts) || step->srun.fails_launch) &&
            srun_knows_all(&step->srun))
            forget(step);
    }
}

static bool has_no_shepherd(const struct held_step *step)
{
    AUTO_FREE char *spec = step_spec_path(step->store.id);
    AUTO_CLOSE int shepherd = process_open_lock_holder(spec);
    return shepherd < 0 && errno == ESRCH;
}

void streams_act_beside(struct channel *daemon)
{
    is_acting = true;
    stalled_daemon = daemon;
    for (struct held_step *step = steps; step; step = step->hh.next) {
        bool has_died = has_no_shepherd(step);
        read_journal(&step->shepherd);
        if (has_died)
            ask_witness(step);
        tell_srun(step);
    }
}

void streams_fail_launches(void)
{
    struct err err = { ETIMEDOUT, "the daemon was away for a third of SlurmdTimeout" };
    for (struct held_step *step = steps; step; step = step->hh.next) {
        const struct facts *facts = &step->facts;
        if (step->srun.fails_launch || !facts->accepted_us || facts->tasks_started ||
            !has_no_shepherd(step))
            continue;
        struct record failure = record_of_failure(FAULT_NODE, "wait", &err);
        on_record(&step->srun, &failure);
        step->srun.fails_launch = true;
        tell_srun(step);
    }
}

void streams_leave_to_daemon(void)
{
    is_acting = false;
}

bool streams_stop_acting(void)
{
    is_acting = false;
    stalled_daemon = NULL;
    for (const struct held_step *step = steps; step; step = step->hh.next)
        if (step->srun.call)
            return false;
    for (struct held_step *step = steps; step; step = step->hh.next) {
        channel_close(&step->shepherd);
        step->is_followed = step->is_current = false;
    }
    return true;
}
