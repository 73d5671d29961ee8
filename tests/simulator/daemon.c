#include "tests/simulator/invariants.h"

#include <math.h>

enum {
    MAX_LOOKS = 10000 /* in one instant */
};
static const double HEALTH_CHECK_TIME = 1;

struct node nodes[MAX_NODES];

static struct node *node_of(struct driver *driver)
{
    return CONTAINER_OF(driver, struct node, daemon.driver);
}

static void look(struct driver *driver, struct local_job *local)
{
    static unsigned looks;
    struct node *node = node_of(driver);
    struct world *world = &driver->world;
    looks = world->now == now ? looks + 1 : 0;
    if (looks > MAX_LOOKS)
        violate(5, "the driver goes round in circles");
    world->now = now;
    world->is_healthy = now > node->started_at + HEALTH_CHECK_TIME;
    world->orphan_policy = site.orphan_policy;
    world->has_epilog = site.has_epilog;
    world->orphan_retries = site.orphan_retries;
    world->credential_life = site.credential_life;
    world->message_timeout = MESSAGE_TIMEOUT;
    world->slurmd_timeout = site.slurmd_timeout;
    if (local) {
        const struct host_job *job = &node->daemon.jobs[local->id];
        local->scripts_are_busy = job->prologs || job->needs_epilog || now < job->epilog_until;
        local->owes_prolog_report = job->prologs;
        local->is_suspended = node->is_suspended[local->id];
    }
}

static void on_wake(void *subject)
{
    struct node *node = subject;
    struct daemon *daemon = &node->daemon;
    if (now < daemon->wake_at || !daemon_is_awake(node, on_wake, node))
        return;
    daemon->wake_at = 0; /* so that only the last request for a time counts */
    driver_advance(&daemon->driver);
    for (struct host_job *job = daemon->jobs; job <= daemon->jobs + MAX_JOBS; job++)
        if (job->is_added && !job->requests && driver_remove_job(&daemon->driver, &job->local))
            job->is_added = node->is_suspended[job->local.id] = false;
}

static void wake(struct driver *driver, double at)
{
    struct daemon *daemon = &node_of(driver)->daemon;
    if (at == daemon->wake_at)
        return;
    daemon->wake_at = at;
    if (at < INFINITY)
        after(at - now + 1e-6, on_wake, node_of(driver));
}

void daemon_wake_soon(struct node *node)
{
    wake(&node->daemon.driver, 0);
}

static void act(struct driver *driver, struct local_job *job, const struct action *action)
{
    struct node *node = node_of(driver);
    TRACE("%s: job %u, restart %u: %s", node->name, job->id, action->run->state.name.restart,
          action_names[action->kind]);
    note_action(action->kind);
    if (action->kind == ACTION_SUSPEND || action->kind == ACTION_RESUME)
        node->is_suspended[job->id] = job->is_suspended = action->kind == ACTION_SUSPEND;
    if (action->report)
        steps_take_action(action);
}

/* A worker writes them in order, and is sometimes slow. */
static void store(struct driver *driver, struct run_entry *entry)
{
    struct node *node = node_of(driver);
    if (node->entry_count == MAX_ENTRIES)
        violate(5, "the spool grows without end");
    double delay = one_in(8) ? between(0, 2) : between(0, 0.02);
    node->spool[node->entry_count++] = (struct spooled){ *entry, now + delay };
}

static double chance(UNUSED struct driver *driver)
{
    return between(0.5, 1);
}

static const struct driver_owner owner = { look, wake, daemon_call, act, store, chance };

struct host_job *daemon_get_job(struct node *node, uint32_t id)
{
    struct host_job *job = &node->daemon.jobs[id];
    if (!job->is_added) {
        *job = (struct host_job){ .node = node, .is_added = true };
        driver_add_job(&node->daemon.driver, &job->local, id);
    }
    return job;
}

/* At once, and with what the journals have added. */
static void rewrite_spool(struct node *node)
{
    struct driver *driver = &node->daemon.driver;
    for (struct local_job *job = driver->jobs; job; job = job->next)
        for (struct run *run = job->runs; run; run = run->next)
            driver_store(driver, run, NULL, false);
    for (size_t i = 0; i < node->entry_count; i++)
        node->spool[i].written_at = now;
}

static void start(void *subject)
{
    struct node *node = subject;
    struct driver *driver = &node->daemon.driver;
    TRACE("%s: daemon starts", node->name);
    node->daemon = (struct daemon){ .is_up = true, .wake_at = INFINITY };
    node->started_at = node->signs.all = node->signs.deafness = now;
    driver_open(driver, &owner);
    driver->registration.send = daemon_register;
    for (const struct spooled *one = node->spool; one < node->spool + node->entry_count; one++)
        run_fold(&daemon_get_job(node, one->entry.state.name.job)->local, &one->entry);
    steps_recover(node);
    rewrite_spool(node);
    driver_start(driver);
    driver_register(driver, false);
}

static void free_runs(struct local_job *job)
{
    for (struct run *run = job->runs, *next_run; run; run = next_run) {
        for (struct report *report = run->reports, *next; report; report = next) {
            next = report->next;
            free(report);
        }
        next_run = run->next;
        free(run);
    }
    job->runs = NULL;
}

static void drop_memory(struct node *node)
{
    for (uint32_t id = 1; id <= MAX_JOBS; id++)
        free_runs(&node->daemon.jobs[id].local);
    node->daemon = (struct daemon){ 0 };
    node->life++;
}

/* Whether the spool, once it is written, gives back the runs that the daemon has. */
static bool is_all_stored(struct node *node, uint32_t id)
{
    struct local_job folded = { .id = id };
    for (const struct spooled *one = node->spool; one < node->spool + node->entry_count; one++)
        if (one->entry.state.name.job == id)
            run_fold(&folded, &one->entry);
    bool is_same = runs_are_stored(&node->daemon.jobs[id].local, &folded);
    free_runs(&folded);
    return is_same;
}

static void check_spool(struct node *node)
{
    for (uint32_t id = 1; id <= MAX_JOBS; id++)
        if (!is_all_stored(node, id))
            violate(6, "the spool differs from the daemon's memory");
}

void daemon_crash(struct node *node, double outage, bool is_reboot)
{
    size_t written = 0;
    if (!node->daemon.is_up)
        return;
    check_spool(node);
    while (written < node->entry_count && node->spool[written].written_at <= now)
        written++;
    TRACE("%s: %s, with %zu entries unwritten", node->name,
          is_reboot ? "reboots" : "daemon crashes", node->entry_count - written);
    while (node->entry_count > written)
        note_lost_entry(node, &node->spool[--node->entry_count].entry);
    drop_memory(node);
    steps_survive_crash(node, is_reboot);
    if (is_reboot) {
        node->booted_at = now + outage;
        node->has_registered = false;
        for (uint32_t id = 1; id <= MAX_JOBS; id++)
            node->is_suspended[id] = false;
    }
    after(outage, start, node);
}

static void end_stall(void *node)
{
    daemon_is_awake(node, end_stall, node);
}

void daemon_stall(struct node *node, double length)
{
    if (!node->daemon.is_up || node->daemon.has_stalled)
        return;
    TRACE("%s: daemon stalls until %.3f", node->name, now + length);
    node->daemon.stalled_until = now + length;
    node->daemon.has_stalled = true;
    end_stall(node);
}

bool daemon_is_awake(struct node *node, event_handler *handler, void *subject)
{
    struct daemon *daemon = &node->daemon;
    if (now < daemon->stalled_until) {
        after(daemon->stalled_until - now + between(0, 0.005), handler, subject);
        return false;
    }
    if (daemon->has_stalled) {
        daemon->has_stalled = false;
        node->signs.all = node->signs.deafness = now;
        driver_note_deafness(&daemon->driver);
    }
    return daemon->is_up;
}

void daemon_reconfigure(void *subject)
{
    struct node *node = subject;
    if (!daemon_is_awake(node, daemon_reconfigure, node))
        return;
    TRACE("%s: daemon is reconfigured", node->name);
    driver_register(&node->daemon.driver, false);
}

bool nodes_are_empty(bool spares_tallies)
{
    EACH_JOURNAL(journal)
        if (journal->progress != STEP_IS_RETIRED)
            return false;
    for (struct node *node = nodes; node < nodes + site.nodes; node++) {
        const struct driver *driver = &node->daemon.driver;
        if (driver->outbox.pending || (driver->jobs && !spares_tallies))
            return false;
        for (const struct local_job *job = driver->jobs; job; job = job->next)
            for (const struct run *run = job->runs; run; run = run->next)
                if (run->reports || !run->state.is_over || !run->state.after.all)
                    return false;
    }
    for (struct node *node = nodes; node < nodes + site.nodes; node++)
        check_spool(node);
    return true;
}

void nodes_open(void)
{
    static struct spooled spools[MAX_NODES][MAX_ENTRIES];
    journal_count = 0;
    for (int i = 0; i < site.nodes; i++) {
        nodes[i] = (struct node){ .index = i, .name = i ? "n2" : "n1", .spool = spools[i] };
        start(&nodes[i]);
    }
}

void nodes_close(void)
{
    for (int i = 0; i < site.nodes; i++)
        drop_memory(&nodes[i]);
}
