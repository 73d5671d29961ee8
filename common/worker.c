#include "common/worker.h"

#include "common/log.h"
#include "common/loop.h"
#include "common/quota.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <utlist.h>

enum {
    FLUSH_TIMEOUT_SECONDS = 2,
    STUCK_SECONDS = 5
};

static const double RETRY_SECONDS = 0.2;

struct worker {
    const char *name;
    bool started;
    pthread_cond_t has_work; /* all zeroes, as PTHREAD_COND_INITIALIZER is */
    struct work_item *queue;
    size_t waiting;
    double busy_since;
};

static struct worker workers[WORKER_END] = {
    [WORKER_VERIFY] = { "munge-verify" },
    [WORKER_SIGN] = { "munge-sign" },
    [WORKER_NAMES] = { "names" },
    [WORKER_CONF] = { "conf" },
    [WORKER_SPOOL] = { "spool" },
    [WORKER_SYNC] = { "sync" },
    [WORKER_REMOVAL] = { "removal" },
    [WORKER_SOCKETS] = { "sockets" },
    [WORKER_HISTORY] = { "history" },
    [WORKER_LISTING] = { "listing" },
    [WORKER_EVENTS] = { "events" },
    [WORKER_CENSUS] = { "census" },
    [WORKER_CLOCKS] = { "clocks" },
    [WORKER_OOM_PROGRAM] = { "oom-program" },
    [WORKER_LOG] = { "log" },
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t went_idle = PTHREAD_COND_INITIALIZER;
static struct work_item *finished;
static ev_async wake_up;

static void *serve(void *argument)
{
    struct worker *worker = argument;
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!worker->queue)
            pthread_cond_wait(&worker->has_work, &lock);
        struct work_item *item = worker->queue;
        DL_DELETE(worker->queue, item);
        worker->busy_since = monotonic_seconds();
        pthread_mutex_unlock(&lock);

        item->work(item);
        bool can_wait = item->can_wait;

        pthread_mutex_lock(&lock);
        worker->busy_since = 0;
        if (--worker->waiting == 0)
            pthread_cond_signal(&went_idle);
        DL_APPEND(finished, item);
        pthread_mutex_unlock(&lock);
        if (!can_wait)
            ev_async_send(main_loop(), &wake_up);
    }
    return NULL;
}

static void on_wake_up(UNUSED struct ev_loop *loop, UNUSED ev_async *async, UNUSED int events)
{
    pthread_mutex_lock(&lock);
    struct work_item *item, *next, *batch = TAKE(finished);
    pthread_mutex_unlock(&lock);
    DL_FOREACH_SAFE(batch, item, next)
        item->done(item);
}

static void on_retry(struct ev_loop *loop, ev_timer *retry, int events);

/* With no pid or memory for a thread, the work waits in its queue. */
static void start(struct worker *worker)
{
    static ev_timer retry = { .cb = on_retry };
    if (!ev_is_active(&wake_up)) {
        ev_async_init(&wake_up, on_wake_up);
        ev_async_start(main_loop(), &wake_up);
    }
    /* Signals reach the loop's signalfd only if no thread will take them. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, serve, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    worker->started = !error;
    if (error)
        timer_set(&retry, RETRY_SECONDS);
    else
        pthread_setname_np(thread, worker->name);
}

static void on_retry(UNUSED struct ev_loop *loop, UNUSED ev_timer *retry, UNUSED int events)
{
    for (struct worker *worker = workers; worker < workers + WORKER_END; worker++)
        if (!worker->started && worker->queue)
            start(worker);
}

/* Logs each stuck work item once, and runs `done` for items that did not wake the loop. */
static void on_watch(UNUSED struct ev_loop *loop, ev_timer *watch, UNUSED int events)
{
    for (enum worker_id id = 0; id < WORKER_END; id++) {
        struct worker_status worker = worker_status(id);
        if (worker.busy_seconds >= STUCK_SECONDS && worker.busy_seconds < 2 * STUCK_SECONDS)
            log_warning("%s work has been stuck for %.0f s", worker.name, worker.busy_seconds);
        if (worker.waiting && !workers[id].started)
            log_sparingly(LEVEL_ERROR, "%s work waits: the node has no room for a thread",
                          worker.name);
        if (worker.waiting)
            timer_set(watch, STUCK_SECONDS);
    }
    ev_feed_event(main_loop(), &wake_up, EV_ASYNC);
}

void worker_run(enum worker_id id, struct work_item *item, work_function *work, work_function *done)
{
    static ev_timer watch = { .cb = on_watch };
    struct worker *worker = &workers[id];
    if (!worker->started && !worker->queue)
        start(worker);
    if (!ev_is_active(&watch))
        timer_set(&watch, STUCK_SECONDS);
    *item = (struct work_item){ work, done };
    pthread_mutex_lock(&lock);
    DL_APPEND(worker->queue, item);
    worker->waiting++;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&worker->has_work);
}

struct worker_status worker_status(enum worker_id id)
{
    const struct worker *worker = &workers[id];
    pthread_mutex_lock(&lock);
    struct worker_status status = { worker->name, worker->waiting,
                                    worker->busy_since ? monotonic_seconds() - worker->busy_since
                                                       : 0 };
    pthread_mutex_unlock(&lock);
    return status;
}

void worker_flush(enum worker_id id)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FLUSH_TIMEOUT_SECONDS;
    pthread_mutex_lock(&lock);
    while (workers[id].waiting &&
           pthread_cond_clockwait(&went_idle, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&lock);
}
