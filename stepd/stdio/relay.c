/* The relay's life: start or adoption, what its owner is told, and the end. */
#include "stepd/stdio/parts.h"
#include "stepd/stdio/tcp.h"

#include "common/alloc.h"

#include <string.h>

#define CONNECT_SECONDS 30.
#define LINGER_SECONDS 2.

/*
 * Closing a socket that still gets stdin resets it, and srun aborts on a reset. So the relay waits
 * for each peer to hang up, as they do after the last stream. One that is stopped does not; it is
 * left once its machine has all the output and it sends no more.
 */
static void linger(struct relay *relay)
{
    bool quiet = !relay->heard_input;
    relay->heard_input = false;
    if (!relay->ledger.head->ended || !quiet)
        return;
    if (relay->srun.state == PEER_GONE || tcp_delivered(relay->slots[SLOT_SRUN]))
        while (!LIST_EMPTY(&relay->peers))
            peer_lose(LIST_FIRST(&relay->peers), ETIMEDOUT);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct relay *relay = CONTAINER_OF(timer, struct relay, timeout);
    if (relay->srun.state == PEER_CONNECTING)
        peer_lose(&relay->srun, ETIMEDOUT);
    guests_drop_lagging(relay);
    if (relay->finishing)
        linger(relay);
    else
        ev_timer_stop(loop, timer);
}

static void set_timeout(struct relay *relay, ev_tstamp seconds)
{
    relay->timeout.repeat = seconds;
    ev_timer_again(relay->loop, &relay->timeout);
}

static struct task_io *flushed_task(const struct relay *relay)
{
    if (relay->flushes_awaited == 0)
        return NULL;
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++) {
        if (task->awaits_flush && output_is_flushed(task))
            return task;
    }
    return NULL;
}

/* One callback at a time, and as the last act, because it may free the relay. */
static void tell_owner(struct relay *relay)
{
    void *context = relay->owner.context;
    struct task_io *task = flushed_task(relay);
    if (relay->owes_connected && relay->srun.state != PEER_CONNECTING) {
        struct err failure = relay->connect_error;
        relay->owes_connected = false;
        set_timeout(relay, relay->finishing ? LINGER_SECONDS : 0);
        relay_wake(relay);
        relay->owner.connected(context, failure.code ? &failure : NULL);
    } else if (relay->owes_vanished) {
        relay->owes_vanished = false;
        relay_wake(relay);
        relay->owner.srun_vanished(context);
    } else if (task) {
        task->awaits_flush = false;
        relay->flushes_awaited--;
        relay_wake(relay);
        relay->owner.task_flushed(context, task->index);
    } else if (relay->finished && relay->ledger.head->ended && LIST_EMPTY(&relay->peers)) {
        ev_timer_stop(relay->loop, &relay->timeout);
        TAKE(relay->finished)(context);
    }
}

static void on_wake(UNUSED struct ev_loop *loop, ev_idle *watcher, UNUSED int events)
{
    struct relay *relay = CONTAINER_OF(watcher, struct relay, wake);
    output_pump(relay);
    /*
     * A slow sattach may slow running tasks down, but may delay the report of their end only
     * briefly.
     */
    if (relay->flushes_awaited > 0 && guests_lag(relay) && !ev_is_active(&relay->timeout))
        set_timeout(relay, LINGER_SECONDS);
    tell_owner(relay);
}

static void init_task(struct relay *relay, uint32_t index, const struct relay_plan *plan)
{
    const struct relay_task *planned = &plan->tasks[index];
    struct task_io *task = &relay->tasks[index];
    bool pty = plan->pty && planned->global_id == 0;
    *task = (struct task_io){
        .relay = relay,
        .index = index,
        .global_id = planned->global_id,
        .has_pty = pty,
        .wants_stdin = planned->routes[STDIN_FILENO] == RELAY_SRUN,
        .child_fds = { -1, -1, -1 },
        .stdin_fd = -1,
        .streams = {
            { task, STDIO_STDOUT, pty ? RELAY_SRUN : planned->routes[STDOUT_FILENO],
              .file = -1, .from_terminal = pty || plan->unbuffered },
            { task, STDIO_STDERR, pty ? RELAY_NONE : planned->routes[STDERR_FILENO], .file = -1 },
        },
    };
}

static struct relay *new_relay(struct ev_loop *loop, const struct relay_plan *plan,
                               const struct relay_owner *owner)
{
    struct relay *relay = NEW(struct relay);
    relay->loop = loop;
    relay->owner = *owner;
    relay->unbuffered = plan->unbuffered;
    relay->label_width = plan->label_width;
    relay->label_offset = plan->label_offset;
    relay->srun.relay = relay;

    relay->task_count = plan->task_count;
    relay->tasks = xcalloc(plan->task_count, sizeof(struct task_io));
    for (uint32_t index = 0; index < plan->task_count; index++)
        init_task(relay, index, plan);
    relay->slot_count = STEP_SLOTS + plan->task_count * TASK_SLOTS;
    relay->slots = xcalloc(relay->slot_count, sizeof(int));
    memset(relay->slots, -1, relay->slot_count * sizeof(int));

    TAILQ_INIT(&relay->turns);
    ev_idle_init(&relay->wake, on_wake);
    ev_init(&relay->timeout, on_timeout);
    batch_init(relay);
    return relay;
}

static void watch_tasks(struct relay *relay)
{
    relay->srun.feed = relay->ledger.feed;
    relay->srun.ring = relay->ledger.feed_ring;
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++) {
        input_watch(task);
        output_watch(&task->streams[0]);
        output_watch(&task->streams[1]);
        if (task->has_pty)
            window_watch(task);
    }
}

static int set_up(struct relay *relay, const struct relay_plan *plan, struct err *err)
{
    if (slots_create_ledger(relay, err) < 0)
        return -1;
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++) {
        if (slots_create_channels(task, plan->uid, err) < 0 ||
            (task->has_pty && window_open(task, plan, err) < 0))
            return err_wrap(err, "stdio of task %u", task->global_id);
    }
    watch_tasks(relay);
    return peer_connect_srun(relay, &plan->srun, err);
}

struct relay *relay_start(struct ev_loop *loop, const struct relay_plan *plan,
                          const struct relay_owner *owner, struct err *err)
{
    struct relay *relay = new_relay(loop, plan, owner);
    if (set_up(relay, plan, err) < 0) {
        relay_free(relay);
        return NULL;
    }
    relay->owes_connected = true;
    set_timeout(relay, CONNECT_SECONDS);
    relay_wake(relay);
    return relay;
}

/* Nobody knows where the streams stand. End them, so that neither srun nor a task waits. */
static int salvage(struct relay *relay, struct err *err)
{
    if (relay->slots[SLOT_SRUN] >= 0)
        shutdown(relay->slots[SLOT_SRUN], SHUT_WR);
    if (slots_create_ledger(relay, err) < 0)
        return -1;
    watch_tasks(relay);
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++)
        input_close(task);
    return 0;
}

struct relay *relay_adopt(struct ev_loop *loop, const struct relay_plan *plan,
                          const struct relay_owner *owner, const struct relay_held *held,
                          size_t held_count, bool *broken, struct err *err)
{
    struct relay *relay = new_relay(loop, plan, owner);
    *broken = slots_take_over(relay, held, held_count, err) < 0;
    if (!*broken) {
        watch_tasks(relay);
        peer_adopt_srun(relay);
        input_finish_transit(relay); /* the scratch pipe holds either that, or output */
        output_resume(relay);
        input_recover(relay);
    } else if (salvage(relay, err) < 0) {
        relay_free(relay);
        return NULL;
    }
    return relay;
}

void relay_child_fds(const struct relay *relay, uint32_t task, int fds[3])
{
    memcpy(fds, relay->tasks[task].child_fds, sizeof(relay->tasks[task].child_fds));
}

void relay_task_forked(struct relay *relay, uint32_t task)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++)
        close_fd(&relay->tasks[task].child_fds[number]);
}

void relay_task_ended(struct relay *relay, uint32_t task)
{
    struct task_io *ended = &relay->tasks[task];
    relay->flushes_awaited += !ended->awaits_flush;
    ended->awaits_flush = true;
    input_close(ended);
    if (!relay->finishing)
        output_flush(ended);
    relay_wake(relay);
}

void relay_finish(struct relay *relay, void (*finished)(void *context))
{
    relay->finished = finished;
    relay->finishing = true;
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++) {
        input_close(task);
        output_flush(task);
    }
    if (!relay->owes_connected)
        set_timeout(relay, LINGER_SECONDS);
    relay_wake(relay);
}

void relay_free(struct relay *relay)
{
    struct ev_loop *loop = relay->loop;
    while (!LIST_EMPTY(&relay->peers))
        peer_lose(LIST_FIRST(&relay->peers), ECANCELED);
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++) {
        relay_task_forked(relay, task->index);
        ev_io_stop(loop, &task->stdin_writable);
        input_close(task);
        ev_io_stop(loop, &task->streams[0].readable);
        ev_io_stop(loop, &task->streams[1].readable);
    }
    ev_io_stop(loop, &relay->window);
    ev_timer_stop(loop, &relay->timeout);
    ev_clear_pending(loop, &relay->wake);
    outlet_clear(loop, &relay->file);
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++)
        for (size_t i = 0; i < COUNT_OF(task->streams); i++)
            close_fd(&task->streams[i].file);
    slots_release_all(relay);
    ledger_close(&relay->ledger);
    queue_clear(&relay->recent);
    free(relay->slots);
    free(relay->tasks);
    free(relay);
}
