#include "slurmd/steps/srun.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/call.h"
#include "slurmd/steps/status.h"
#include "stepd/shared/verdict.h"

#include <utlist.h>

/* Once its job has ended. Until then, an srun that is silent may only be stopped. */
static const double RETRY_TIMEOUT = 300, LONGEST_PAUSE = 5;
/* No more, since the srun of a cancelled step may give up after 1 s, and then exits with 0. */
static const double TIME_TO_READ = 0.5;
enum {
    MAX_ATTACHED = 16,
    MAX_CALLS_TO_ATTACHED = 256, /* on the whole node; a user's listener may never answer */
    LONGEST_REPLY = 4 * KIB
};

struct listener {
    const char *host; /* srun's, as a number; an sattach has `address` */
    uint16_t port;
    union address address;
    uid_t uid;
    enum dialect dialect;
    struct listener *next;
};

struct srun_call {
    struct srun_link *srun; /* NULL for an sattach, which gets one try */
    struct buf body;
    bool of_start;
    struct u32s ended; /* local task numbers */
};

static unsigned calls_to_attached;

static bool knows_of_all_ends(const struct facts *facts)
{
    return facts->tasks_marked[MARK_SRUN_TOLD] == facts->accepted.task_count;
}

bool srun_knows_all(const struct srun_link *srun)
{
    const struct facts *facts = srun->facts;
    return !srun->call &&
           (!facts->placement.reply_port || srun->gone ||
            (knows_of_all_ends(facts) && facts->reached[MILESTONE_SRUN_TOLD_OF_START]));
}

static void on_pause_over(UNUSED struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    struct srun_link *srun = CONTAINER_OF(pause, struct srun_link, pause);
    srun->poke(srun);
}

static void note_failure(struct srun_link *srun, const struct err *failure)
{
    if (!srun->failing_since)
        srun->failing_since = monotonic_seconds();
    double failing_for = monotonic_seconds() - srun->failing_since;
    srun->gone =
        failure->code == ECONNREFUSED || (failing_for > RETRY_TIMEOUT && srun->job_is_over);
    if (srun->gone) {
        log_info("%s: its srun is gone: %s", step_id_title(srun->facts->accepted.id).text,
                 failure->text);
        return;
    }
    ev_init(&srun->pause, on_pause_over);
    timer_set(&srun->pause, jittered(MIN(0.1 + failing_for, LONGEST_PAUSE)));
}

static void note_success(struct srun_link *srun, const struct srun_call *call)
{
    srun->failing_since = 0;
    if (call->of_start)
        srun->record(srun, &(struct record){ .type = RECORD_PROGRESS,
                                             .progress = { MILESTONE_SRUN_TOLD_OF_START } });
    for (uint32_t i = 0; i < call->ended.count; i++)
        srun->record(srun,
                     &(struct record){ .type = RECORD_TASK_MARK,
                                       .task_mark = { call->ended.items[i], MARK_SRUN_TOLD } });
}

static void on_told(void *context, UNUSED const struct frame *reply, const struct err *failure)
{
    AUTO_FREE struct srun_call *call = context;
    struct srun_link *srun = call->srun;
    if (srun) {
        srun->call = NULL;
        if (failure)
            note_failure(srun, failure);
        else
            note_success(srun, call);
        srun->poke(srun);
    } else {
        calls_to_attached--;
    }
    buf_clear(&call->body);
    free(call->ended.items);
}

static void tell(const struct listener *listener, enum msg_type type, const void *msg,
                 struct srun_call what)
{
    struct srun_call *call = xmemdup(&what, sizeof what);
    struct err err;
    if (what.srun)
        what.srun->call = call;
    else
        calls_to_attached++;
    if (msg_encode(type, listener->dialect, msg, &call->body, &err) < 0) {
        on_told(call, NULL, &err);
        return;
    }
    call_start(&(struct call_plan){
        .host = listener->host,
        .port = listener->port,
        .address = listener->address,
        .frame = { .dialect = listener->dialect, .type = type, .body = buf_bytes(&call->body) },
        .reader = listener->uid,
        .answer = ANSWER_ANY,
        .longest_reply = LONGEST_REPLY,
        .timeout = node.conf->message_timeout,
        .done = on_told,
        .context = call });
}

static struct listener srun_of(const struct facts *facts)
{
    const struct placement *placement = &facts->placement;
    return (struct listener){ placement->srun_address, placement->reply_port,
                              .uid = facts->accepted.uid, .dialect = placement->dialect };
}

static struct u32s numbers(uint32_t room)
{
    return (struct u32s){ 0, xcalloc(room, sizeof(uint32_t)) };
}

/*
 * The srun of a stopped step tends to leave before this message, and another may have its port.
 * Slurm 22.05's takes any launch's failure for its own, so a mere stop is not reported as one.
 */
static uint32_t launch_code(const struct facts *facts)
{
    if (facts->tasks_started || (facts->stop_us && !facts->failed_before_stop))
        return RC_OK;
    if (launch_failed_on_files(facts))
        return RC_IO_ERROR;
    return dialect_code(facts->placement.dialect, RC_FORK_FAILED);
}

static void tell_of_start(struct srun_link *srun)
{
    const struct facts *facts = srun->facts;
    uint32_t count = facts->accepted.task_count;
    struct msg_tasks_started msg = { slurm_id_of(facts), launch_code(facts), node.name,
                                     numbers(count), numbers(count) };
    for (uint32_t i = 0; i < count; i++) {
        msg.pids.items[msg.pids.count++] = facts->tasks[i].start.pid;
        msg.tasks.items[msg.tasks.count++] = facts->tasks[i].global_id;
    }
    struct listener listener = srun_of(facts);
    tell(&listener, MSG_TASKS_STARTED, &msg, (struct srun_call){ srun, .of_start = true });
    free(msg.pids.items);
    free(msg.tasks.items);
}

/*
 * If SIGTERM or SIGKILL has ended any task, on any node, slurm_step_launch_wait_finish() drops
 * the output that srun has yet to read. Only its hanging up shows that it has read all.
 */
static bool may_drop_output(const struct srun_link *srun)
{
    const struct facts *facts = srun->facts;
    return !facts->reached[MILESTONE_STREAM_CLOSED] && !srun->had_time_to_read &&
           (facts->result.status || !srun->has_all_tasks);
}

static bool all_is_sent(const struct facts *facts)
{
    return facts->result_us && (facts->reached[MILESTONE_OUTPUT_SENT] || facts_finished(facts));
}

/* srun leaves soon after the last task's end, so that waits for the verdict and all the output. */
static bool all_is_said(const struct srun_link *srun)
{
    return all_is_sent(srun->facts) && !may_drop_output(srun);
}

static void on_reading_over(UNUSED struct ev_loop *loop, ev_timer *reading, UNUSED int events)
{
    struct srun_link *srun = CONTAINER_OF(reading, struct srun_link, reading);
    srun->had_time_to_read = true;
    srun->poke(srun);
}

static bool is_ready_to_tell(const struct srun_link *srun, const struct task_facts *task)
{
    const struct facts *facts = srun->facts;
    if (task->marked[MARK_SRUN_TOLD])
        return false;
    if (srun->fails_launch || (srun->hurries_failures && (task->end.status || task->end.oom_kills)))
        return true;
    if (facts->result_us || facts_tasks_over(facts))
        return all_is_said(srun);
    bool victims_are_known =
        task->end.oom_kills <= facts->victim_count || facts->victim_count == MAX_VICTIMS;
    bool epilog_is_over = !facts->accepted.has_task_epilog || task->marked[MARK_EPILOG_DONE];
    bool plugins_know = !facts_await_host(facts) || task->marked[MARK_HOST_TOLD];
    return task->end.source && victims_are_known && epilog_is_over && plugins_know;
}

/* One message takes all the tasks that ended as the first did. */
static void tell_of_ends(struct srun_link *srun)
{
    const struct facts *facts = srun->facts;
    struct msg_task_exit msg = { slurm_id_of(facts), .tasks = numbers(facts->accepted.task_count) };
    struct srun_call call = { srun, .ended = numbers(facts->accepted.task_count) };
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        if (!is_ready_to_tell(srun, &facts->tasks[i]))
            continue;
        if (!msg.tasks.count)
            msg.status = status_of_task(facts, i);
        else if (status_of_task(facts, i) != msg.status)
            continue;
        msg.tasks.items[msg.tasks.count++] = facts->tasks[i].global_id;
        call.ended.items[call.ended.count++] = i;
    }
    if (msg.tasks.count) {
        struct listener listener = srun_of(facts);
        for (const struct listener *one = srun->attached;
             one && !srun->failing_since && calls_to_attached < MAX_CALLS_TO_ATTACHED;
             one = one->next)
            tell(one, MSG_TASK_EXIT, &msg, (struct srun_call){ 0 });
        tell(&listener, MSG_TASK_EXIT, &msg, call);
    } else {
        free(call.ended.items);
    }
    free(msg.tasks.items);
}

void srun_advance(struct srun_link *srun)
{
    const struct facts *facts = srun->facts;
    if (srun->call || ev_is_active(&srun->pause) || srun_knows_all(srun))
        return;
    if (all_is_sent(facts) && may_drop_output(srun) && !ev_is_active(&srun->reading)) {
        ev_init(&srun->reading, on_reading_over);
        timer_set(&srun->reading, TIME_TO_READ);
    }
    /* Told only that the launch failed, srun would exit with 0: its code comes from the ends. */
    bool never_started = !facts->tasks_started && (all_is_said(srun) || srun->fails_launch);
    if (never_started ? !knows_of_all_ends(facts) : facts->reached[MILESTONE_SRUN_TOLD_OF_START])
        tell_of_ends(srun);
    else if (facts->tasks_started == facts->accepted.task_count || all_is_said(srun) ||
             never_started)
        tell_of_start(srun);
}

void srun_attach(struct srun_link *srun, union address address, uid_t uid, enum dialect dialect)
{
    struct listener *listener = NEW(struct listener), *one;
    size_t count;
    *listener = (struct listener){ .address = address, .uid = uid, .dialect = dialect };
    LL_APPEND(srun->attached, listener);
    LL_COUNT(srun->attached, one, count);
    if (count > MAX_ATTACHED) { /* nothing says when one leaves, so the oldest makes room */
        one = srun->attached;
        srun->attached = one->next;
        free(one);
    }
}

void srun_forget(struct srun_link *srun)
{
    struct listener *one, *next;
    ev_timer_stop(main_loop(), &srun->pause);
    ev_timer_stop(main_loop(), &srun->reading);
    if (srun->call) { /* it goes on alone, as one to an sattach does */
        TAKE(srun->call)->srun = NULL;
        calls_to_attached++;
    }
    LL_FOREACH_SAFE(srun->attached, one, next)
    {
        free(one);
    }
}
