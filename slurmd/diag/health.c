#include "slurmd/diag/health.h"

#include "common/alloc.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"
#include "slurmd/gpu/monitor.h"
#include "slurmd/rpc/auth_job.h"

/* A call that has taken this long is said to hang. */
static const double HANG_SECONDS = 1;

static char *first_hung(const char *what, const enum worker_id *workers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct worker_status worker = worker_status(workers[i]);
        if (worker.busy_seconds > HANG_SECONDS)
            return xasprintf("%s hangs: the %s lane has waited %.0f s", what, worker.name,
                             worker.busy_seconds);
    }
    return NULL;
}

/* A known cause comes first: libmunge retries a munged that is down for as long as a hang takes. */
static char *health_of_munge(void)
{
    static const enum worker_id workers[] = { WORKER_VERIFY, WORKER_SIGN };
    if (auth_trouble())
        return xstrdup(auth_trouble());
    return first_hung(node.keys ? "the work on tokens" : "munged", workers, COUNT_OF(workers));
}

static char *health_of_controller(void)
{
    /* Each call goes through munged first, and its delay is not the controller's. */
    AUTO_FREE char *auth = health_of_munge();
    struct controller_status controller = controller_status();
    if (auth)
        return NULL;
    if (controller.trouble)
        return xasprintf("the controller cannot be reached: %s", controller.trouble);
    if (controller.waiting_for > HANG_SECONDS)
        return xasprintf("the controller has not answered for %.0f s", controller.waiting_for);
    return NULL;
}

static char *health_of_disk(void)
{
    static const enum worker_id workers[] = { WORKER_SPOOL,   WORKER_SYNC,    WORKER_EVENTS,
                                              WORKER_HISTORY, WORKER_REMOVAL, WORKER_SOCKETS };
    char *hung = first_hung("the spool's disk", workers, COUNT_OF(workers));
    return hung ? hung : first_hung("the log's disk", &(enum worker_id){ WORKER_LOG }, 1);
}

static char *health_of_names(void)
{
    static const enum worker_id workers[] = { WORKER_NAMES, WORKER_CONF };
    return first_hung("a look-up of a host, user or file", workers, COUNT_OF(workers));
}

static char *health_of_gpus(void)
{
    return monitor_trouble() ? xstrdup(monitor_trouble()) : NULL;
}

const struct health_part health_parts[] = {
    { "controller", health_of_controller },
    { "munge", health_of_munge },
    { "disk", health_of_disk },
    { "names", health_of_names },
    { "gpus", health_of_gpus },
    { 0 },
};
