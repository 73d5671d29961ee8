#include "slurmd/gpu/monitor.h"

#include "common/alloc.h"
#include "common/log.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"

#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

/* In seconds. An error may be reported just after the process that it ended. */
static const double LINGER = 0.5, FIRST_PAUSE = 1, LONGEST_PAUSE = 300;

void (*monitor_alarm_watcher)(const struct gpu_alarm *alarm);

static enum {
    OFF,
    STARTING,
    IDLE,
    BUSY,   /* with the first of the calls */
    STUCK,  /* in the kernel, past its own deadline; a second process would only join it */
    PAUSED, /* after a failure */
} state;

static struct gpu_call *calls, watch_call;
static bool needs[NEED_END];
static double asked_at, pause_seconds;
static char trouble[256];
static bool failed_to_start, is_outdated;
static ev_io reader;

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events);
static void on_poke(struct ev_loop *loop, ev_timer *timer, int events);
static ev_timer deadline = { .cb = on_deadline }, poke = { .cb = on_poke };

static enum gpu_method method(void)
{
    return node.conf->gres.cards.method;
}

bool monitor_is_possible(void)
{
    return node.conf->gres.cards.count && method() != DETECT_NVIDIA;
}

const char *monitor_trouble(void)
{
    return *trouble ? trouble : NULL;
}

static unsigned allowed_seconds(void)
{
    return state == STARTING ? GPU_START_SECONDS : GPU_CALL_SECONDS;
}

static void become(int next, double seconds)
{
    state = next;
    asked_at = monotonic_seconds();
    ev_timer_stop(main_loop(), &deadline);
    if (seconds)
        timer_set(&deadline, seconds);
    timer_set(&poke, 0);
}

static void finish_first(const struct gpu_outcome *outcome)
{
    struct gpu_call *call = calls;
    DL_DELETE(calls, call);
    if (call->done)
        call->done(call, outcome);
}

static void pause_after_failure(void)
{
    io_close(&reader);
    failed_to_start = state == OFF || state == STARTING;
    pause_seconds = MIN(MAX(2 * pause_seconds, FIRST_PAUSE), LONGEST_PAUSE);
    log_error("%s; it is tried again in %.0f s", trouble, pause_seconds);
    become(PAUSED, pause_seconds);
}

static void explain(void)
{
    double waited = state == IDLE ? 0 : monotonic_seconds() - asked_at;
    gpu_link_explain(trouble, sizeof trouble, method(), waited, allowed_seconds());
}

/* Trouble with later calls is over only once one of those has been answered. */
static void on_started(const struct gpu_outcome *outcome)
{
    if (!outcome->has_cards) {
        text_copy(trouble, sizeof trouble,
                  *outcome->trouble ? outcome->trouble : "no GPU is found");
        pause_after_failure();
        return;
    }
    if (failed_to_start)
        *trouble = '\0';
    become(IDLE, 0);
    watch_call = (struct gpu_call){ GPU_WATCH };
    DL_PREPEND(calls, &watch_call);
}

static void on_done(const struct gpu_outcome *outcome)
{
    become(IDLE, 0);
    if (calls != &watch_call && !outcome->has_failed) {
        *trouble = '\0';
        pause_seconds = 0;
    }
    finish_first(outcome);
}

static void on_readable(UNUSED struct ev_loop *loop, UNUSED ev_io *io, UNUSED int events)
{
    struct gpu_message message;
    int got = 0;
    while (ev_is_active(&reader) && (got = gpu_link_receive(reader.fd, &message)) > 0) {
        if (message.kind == GPU_ALARM && monitor_alarm_watcher)
            monitor_alarm_watcher(&message.alarm);
        else if (message.kind == GPU_READING && state == BUSY && calls->take_reading)
            calls->take_reading(calls, &message.reading);
        else if (message.kind == GPU_DONE && state == STARTING)
            on_started(&message.outcome);
        else if (message.kind == GPU_DONE && state == BUSY)
            on_done(&message.outcome);
    }
    if (got < 0 && state != STUCK)
        explain();
    if (got < 0)
        pause_after_failure();
}

static void start(void)
{
    struct err err;
    double began = monotonic_seconds();
    is_outdated = false;
    int link = gpu_link_open(method(), GPU_START_SECONDS, &err);
    if (link < 0) {
        text_copy(trouble, sizeof trouble, err.text);
        pause_after_failure();
        return;
    }
    ev_io_init(&reader, on_readable, link, EV_READ);
    ev_set_priority(&reader, EV_MAXPRI); /* an answer that has come beats its deadline */
    ev_io_start(main_loop(), &reader);
    become(STARTING, GPU_START_SECONDS + 1);
    asked_at = began;
}

/* If it cannot be sent, the process is gone, and the reader finds that. */
static void send_first(void)
{
    size_t count = MIN(calls->pid_count, GPU_MAX_PIDS);
    size_t size = offsetof(struct gpu_request, pids) + count * sizeof(pid_t);
    static struct gpu_request request;
    request.kind = calls->kind;
    request.clocks = calls->clocks;
    request.pid_count = count;
    text_copy(request.id, sizeof request.id, calls->id ?: "");
    if (count)
        memcpy(request.pids, calls->pids, count * sizeof(pid_t));
    become(BUSY, GPU_CALL_SECONDS + 1);
    send(reader.fd, &request, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Not those that a callback adds meanwhile. */
static void fail_calls(void)
{
    size_t count;
    const struct gpu_call *call;
    DL_COUNT(calls, call, count);
    while (count--)
        finish_first(NULL);
}

static void dismiss(void)
{
    io_close(&reader);
    become(OFF, 0);
}

static void on_poke(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    bool is_needed = calls || needs[NEEDED_BY_STEPS] || needs[NEEDED_FOR_POWER];
    if (state == STUCK || state == PAUSED || (state == OFF && !monitor_is_possible()))
        fail_calls();
    else if (state == OFF && is_needed)
        start();
    else if (state == IDLE && is_outdated && calls != &watch_call)
        dismiss();
    else if (state == IDLE && calls)
        send_first();
    else if (state == IDLE && is_needed)
        ev_timer_stop(main_loop(), &deadline);
    else if (state == IDLE && !ev_is_active(&deadline))
        timer_set(&deadline, LINGER);
}

static void on_deadline(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    if (state == PAUSED)
        fail_calls();
    if (state == IDLE || state == PAUSED) {
        dismiss();
        return;
    }
    shutdown(reader.fd, SHUT_WR); /* so that it ends if it was only slow */
    explain();
    log_error("%s, and its process outlasts SIGKILL", trouble);
    become(STUCK, 0);
}

void monitor_call(struct gpu_call *call)
{
    DL_APPEND(calls, call);
    timer_set(&poke, 0);
}

void monitor_renew(void)
{
    is_outdated = true;
    timer_set(&poke, 0);
}

void monitor_keep(enum monitor_need need, bool is_needed)
{
    if (needs[need] != is_needed)
        timer_set(&poke, 0);
    needs[need] = is_needed;
}
