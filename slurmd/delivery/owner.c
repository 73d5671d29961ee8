#include "slurmd/delivery/owner.h"

#include "common/loop.h"
#include "slurmd/bcast/bcast.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/registration.h"
#include "slurmd/delivery/calls.h"
#include "slurmd/delivery/reports.h"
#include "slurmd/delivery/run_file.h"
#include "slurmd/delivery/stalls.h"
#include "slurmd/jobs/suspension.h"
#include "slurmd/scripts/programs.h"

#include <math.h>

static void look(UNUSED struct driver *unused, struct local_job *local)
{
    struct world *world = &driver.world;
    world->now = monotonic_seconds();
    world->is_healthy = !programs_await_first_health_check();
    world->has_epilog = job_scripts_have_epilog();
    world->orphan_policy = node.conf->orphan_policy;
    world->orphan_retries = node.conf->orphan_retries;
    world->credential_life = node.conf->cred_expire;
    world->message_timeout = node.conf->message_timeout;
    world->slurmd_timeout = node.conf->slurmd_timeout;
    if (!local)
        return;
    local->scripts_are_busy = job_scripts_are_busy(job_of(local));
    local->owes_prolog_report = job_of(local)->scripts.owes_report;
    local->is_suspended = suspension_holds(job_of(local));
}

static void on_wake(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    stalls_check();
    driver_advance(&driver);
}

/* Last in its round of the loop, so that it decides on all that the round has brought. */
static void wake(UNUSED struct driver *unused, double at)
{
    static ev_timer timer = { .priority = EV_MINPRI, .cb = on_wake };
    ev_timer_stop(main_loop(), &timer);
    if (at < INFINITY)
        timer_set(&timer, MAX(at - monotonic_seconds(), 0));
    if (!at)
        ev_feed_event(main_loop(), &timer, EV_TIMER);
}

static void call(UNUSED struct driver *unused, struct local_job *local)
{
    calls_start(job_of(local));
}

static void act(UNUSED struct driver *unused, struct local_job *local, const struct action *action)
{
    struct job *job = job_of(local);
    job_poke(job);
    switch (action->kind) {
    case ACTION_DROP:
    case ACTION_KEEP:
    case ACTION_HOLD:
        reports_note_delivery(job, action);
        break;
    case ACTION_END_RUN:
        job_release_runs(job);
        bcast_forget_job(job->id);
        break;
    case ACTION_SUSPEND:
        log_warning("job %u was suspended while the node could not hear", job->id);
        suspension_begin(job);
        break;
    case ACTION_RESUME:
        log_warning("job %u was resumed while the node could not hear", job->id);
        suspension_end(job);
        break;
    case ACTION_FORGET_RUN:
        job_scripts_forget_run(job, action->run);
        break;
    default:
        break;
    }
}

static void store(UNUSED struct driver *unused, struct run_entry *entry)
{
    run_file_append(entry);
}

static double chance(UNUSED struct driver *unused)
{
    return jittered(1);
}

void owner_open(void)
{
    static const struct driver_owner owner = { look, wake, call, act, store, chance };
    driver_open(&driver, &owner);
    registration_open();
    stalls_watch();
}
