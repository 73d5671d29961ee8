#include "slurmd/steps/completion.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/accounting.h"
#include "slurmd/controller/node_call.h"
#include "slurmd/controller/tres.h"
#include "slurmd/steps/status.h"
#include "slurmd/steps/tree.h"

#include <math.h>

/* In seconds. A node below that is later reports to the controller itself, as in stock. */
static const double GATHERING_TIMEOUT = 60, TIMEOUT_PER_LEVEL = 3;
static const double TIMEOUT_BEYOND_KILL_WAIT = 5;
static const double FIRST_PAUSE = 0.02, LONGEST_PAUSE = 5;
enum {
    MAX_TRIES = 8
}; /* about five seconds, for a node that is restarting or has yet to launch */

static struct tree_place place_of(const struct step *step)
{
    return tree_place_of(step->facts.placement.node_rank, step->facts.placement.node_count,
                         COMPLETION_TREE_WIDTH);
}

static bool is_done(const struct step *step, uint32_t rank)
{
    const struct facts *facts = &step->facts;
    return rank == facts->placement.node_rank ||
           (facts->rank_is_done && rank < facts->placement.node_count && facts->rank_is_done[rank]);
}

/* Of this node and all that have reported to it. `figures` may be NULL. */
static uint32_t merge(const struct facts *facts, struct acct_figures *figures)
{
    uint32_t status = status_of_step(facts);
    struct record_cursor cursor = { facts->log, facts->log_size };
    for (struct record record; facts->ranks_done && records_next(&cursor, &record);) {
        if (record.type != RECORD_RANKS_DONE)
            continue;
        struct acct_figures theirs = accounting_load(&record.ranks_done);
        status = status_merged(status, record.ranks_done.status);
        if (figures)
            acct_merge(figures, &theirs);
    }
    return status;
}

/* The range of finished ranks from `next_rank` on. The first range carries all the figures. */
static struct report next_report(const struct step *step)
{
    uint32_t first = step->completion.next_rank;
    struct acct_figures figures = accounting_of_result(&step->facts);
    struct report report = step_report_of(step, REPORT_STEP_END);
    struct ranks_done *ranks = &report.end.ranks;
    *ranks = (struct ranks_done){ first, first, merge(&step->facts, &figures) };
    while (is_done(step, ranks->last + 1))
        ranks->last++;
    report.end.has_figures = first == step->facts.placement.node_rank;
    report.end.is_whole_step = ranks->last - first + 1 == step->facts.placement.node_count;
    if (report.end.has_figures)
        accounting_store(&figures, ranks);
    return report;
}

/* Moves past the range that was reported. Returns false if it was the last. */
static bool find_next_range(struct step *step)
{
    uint32_t *rank = &step->completion.next_rank;
    while (is_done(step, *rank))
        ++*rank;
    while (*rank < step->facts.placement.node_count && !is_done(step, *rank))
        ++*rank;
    return *rank < step->facts.placement.node_count;
}

static void on_pause_over(UNUSED struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    step_poke(CONTAINER_OF(pause, struct step, completion.pause));
}

static void pause_for(struct step *step, double seconds)
{
    ev_timer_stop(main_loop(), &step->completion.pause);
    ev_init(&step->completion.pause, on_pause_over);
    timer_set(&step->completion.pause, seconds);
}

static void back_off(struct step *step)
{
    unsigned doublings = MIN(step->completion.tries, MAX_TRIES);
    step->completion.tries++;
    pause_for(step, MIN(FIRST_PAUSE * (1 << doublings), LONGEST_PAUSE));
}

static void enter(struct step *step, enum completion_stage stage)
{
    step->completion.stage = stage;
    step->completion.tries = 0;
    ev_timer_stop(main_loop(), &step->completion.pause);
    step_poke(step);
}

/* Returns false if the node cannot be named, as after a reboot. */
static bool call_node(struct step *step, uint32_t rank, enum msg_type type, const void *msg,
                      call_done *done)
{
    step_read_nodes(step);
    enum dialect dialect = step->facts.placement.dialect; /* which all the step's nodes read */
    step->completion.calling = rank < step->nodes.count;
    if (step->completion.calling)
        node_call(&(struct node_call){ step->nodes.items[rank], &step->peers, dialect, type, msg,
                                       .done = done, step });
    return step->completion.calling;
}

static int rc_of(const struct frame *reply)
{
    struct err ignored;
    AUTO_ARENA struct msg_rc *msg = reply && reply->type == MSG_RC
                                        ? msg_decode(MSG_RC, reply->dialect, reply->body, &ignored)
                                        : NULL;
    return msg ? msg->rc : RC_ERROR;
}

static void on_parent_answered(void *context, const struct frame *reply,
                               UNUSED const struct err *failure)
{
    struct step *step = context;
    int rc = rc_of(reply);
    step->completion.calling = false;
    step_poke(step);
    if (rc == RC_OK && !find_next_range(step))
        step_record(step, &(struct record){ .type = RECORD_DELIVERED,
                                            .delivered = { DELIVERY_ACKNOWLEDGED } });
    else if (rc == RC_JOB_NOT_RUNNING || (rc != RC_OK && step->completion.tries == MAX_TRIES))
        enter(step, COMPLETION_OUTWAITING);
    else if (rc != RC_OK)
        back_off(step);
}

static void report_to_parent(struct step *step)
{
    int64_t parent = place_of(step).parent;
    struct step_end end = next_report(step).end;
    struct msg_step_complete msg = accounting_message(step_slurm_id(step), &end);
    if (parent < 0 || !call_node(step, parent, MSG_STEP_COMPLETE, &msg, on_parent_answered))
        enter(step, COMPLETION_OUTWAITING);
    arena_free(msg.acct);
}

/* How much longer the step may hold up the end of its job. */
static double time_left_in_job(struct step *step)
{
    if (!step_run_is_over(step))
        return INFINITY;
    if (!step->completion.job_ended)
        step->completion.job_ended = monotonic_seconds();
    return step->completion.job_ended + step->facts.accepted.kill_wait + TIMEOUT_BEYOND_KILL_WAIT -
           monotonic_seconds();
}

static void gather(struct step *step)
{
    struct completion *completion = &step->completion;
    struct tree_place place = place_of(step);
    if (!completion->stage_began)
        completion->stage_began = monotonic_seconds();
    double timeout = GATHERING_TIMEOUT + TIMEOUT_PER_LEVEL * place.height;
    double left = completion->stage_began + timeout - monotonic_seconds();
    double left_in_job = time_left_in_job(step);
    completion->next_rank = step->facts.placement.node_rank;
    if (step->facts.ranks_done >= place.descendants || MIN(left, left_in_job) <= 0)
        enter(step, COMPLETION_TO_PARENT);
    else
        pause_for(step, MIN(left, left_in_job));
}

static void on_peer_answered(void *context, const struct frame *reply, const struct err *failure)
{
    struct step *step = context;
    struct completion *completion = &step->completion;
    completion->calling = false;
    step_poke(step);
    if (failure ? completion->tries <= MAX_TRIES : reply->type == MSG_STEP_PIDS_REPLY) {
        completion->tries = failure ? completion->tries : MIN(completion->tries, MAX_TRIES - 1);
        back_off(step);
    } else {
        completion->awaited_rank++;
        completion->tries = 0;
    }
}

/* A node, stock or not, lists a step's pids until it has reported the step. */
static void outwait_others(struct step *step)
{
    uint32_t *rank = &step->completion.awaited_rank;
    while (is_done(step, *rank))
        ++*rank;
    if (*rank >= step->facts.placement.node_count ||
        merge(&step->facts, NULL) != SLURM_STATUS_OOM || time_left_in_job(step) <= 0 ||
        !call_node(step, *rank, MSG_STEP_PIDS, &(struct msg_step_query){ step_slurm_id(step) },
                   on_peer_answered))
        enter(step, COMPLETION_TO_CONTROLLER);
}

static void report_to_controller(struct step *step)
{
    step->completion.next_rank = MAX(step->completion.next_rank, step->facts.placement.node_rank);
    do {
        struct report report = next_report(step);
        step_report(step, &report);
    } while (find_next_range(step));
    step->stage = RESULT_REPORTED;
}

void completion_advance(struct step *step)
{
    static void (*const stages[])(struct step *) = {
        [COMPLETION_GATHERING] = gather,
        [COMPLETION_TO_PARENT] = report_to_parent,
        [COMPLETION_OUTWAITING] = outwait_others,
        [COMPLETION_TO_CONTROLLER] = report_to_controller,
    };
    struct completion *completion = &step->completion;
    if (completion->calling)
        return;
    if (step_is_past(step) || facts_aborted(&step->facts))
        completion->stage = COMPLETION_TO_CONTROLLER;
    if (completion->stage == COMPLETION_GATHERING ||
        completion->stage == COMPLETION_TO_CONTROLLER || !ev_is_active(&completion->pause))
        stages[completion->stage](step);
}

void completion_forget(struct step *step)
{
    ev_timer_stop(main_loop(), &step->completion.pause);
}

int completion_take(struct step *step, const struct msg_step_complete *msg)
{
    uint32_t rank = step->facts.placement.node_rank;
    if (step->completion.stage != COMPLETION_GATHERING || step->facts.delivered_us ||
        msg->first_rank <= rank || msg->last_rank > rank + place_of(step).descendants)
        return RC_JOB_NOT_RUNNING;
    struct record record = { .type = RECORD_RANKS_DONE,
                             .ranks_done = { msg->first_rank, msg->last_rank, msg->status } };
    struct acct_figures figures = acct_to_figures(msg->acct, tres_known());
    accounting_store(&figures, &record.ranks_done);
    step_record(step, &record);
    return RC_OK;
}

bool completion_is_pending(const struct step *step)
{
    return !step->facts.delivered_us &&
           !(step->facts.result_us && merge(&step->facts, NULL) == SLURM_STATUS_OOM);
}
