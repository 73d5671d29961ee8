/* `status`: the node as it is now. It asks nothing that can hang. */
#include "common/loop.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/account.h"
#include "slurmd/diag/auth_failures.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/health.h"
#include "slurmd/jobs/job.h"
#include "slurmd/rpc/auth_job.h"

/* On a node with thousands of steps, the last go without their memory rather than hold the loop. */
static const double USAGE_BUDGET_SECONDS = 0.04;

static void add_daemon(json_t *status)
{
    put_text(status, "node", node.name);
    put_text(status, "version", DROVER_VERSION);
    put_number(status, "pid", getpid());
    put_time(status, "started", node.started * 1000000);
    put_time(status, "time", wall_clock_us());
    put_text(status, "conf_path", node.conf->path);
    put_text(status, "dynamic_conf", node.conf->node_line ? node.choice.settings ?: "" : NULL);
    put_number(status, "conf_hash", node.conf->hash);
    put_number(status, "port", node.conf->node.port);
    put_number(status, "open_file_limit", node.open_files);
    put_number(status, "cgroup_version", cgroup_tree_version());
    put_flag(status, "witness", witness_is_whole());
    put_flag(status, "witness_of_exits", witness_has(WITNESS_EXITS));
    put_flag(status, "witness_of_victims", witness_has(WITNESS_VICTIMS));
}

static void add_health(json_t *status)
{
    for (const struct health_part *part = health_parts; part->name; part++) {
        AUTO_FREE char *trouble = part->trouble();
        json_t *state = put_object(status, part->name);
        put_flag(state, "ok", !trouble);
        put_text(state, "trouble", trouble);
    }
    json_t *controller = json_object_get(status, "controller");
    put_text(controller, "name", controller_status().name);
    put_time(controller, "last_heard", controller_status().last_heard_us);

    json_t *workers = put_array(status, "lanes");
    for (enum worker_id id = 0; id < WORKER_END; id++) {
        struct worker_status state = worker_status(id);
        json_t *entry = append_object(workers);
        put_text(entry, "name", state.name);
        put_number(entry, "waiting", state.waiting);
        put(entry, "busy_seconds", json_real(state.busy_seconds));
    }
}

static bool may_see_job(const struct client *client, uint32_t id)
{
    const struct job *job = job_find(id);
    return client->privileged ||
           (job && job->steps && client_may_see(client, job->steps->facts.accepted.uid));
}

static void add_outbox(json_t *status, const struct client *client)
{
    const struct outbox_message *message = driver.outbox.pending;
    json_t *outbox = put_object(status, "outbox");
    put_number(outbox, "pending", driver.outbox.pending_count);
    put(outbox, "oldest", NULL);
    if (!message)
        return;
    json_t *oldest = put_object(outbox, "oldest");
    put_text(oldest, "subject", message->subject);
    put_known(oldest, "job", may_see_job(client, message->job) ? message->job : 0);
    put_time(oldest, "posted",
             wall_clock_us() - (int64_t)((monotonic_seconds() - message->pending_since) * 1e6));
}

static void add_step(json_t *entry, const struct step *step, bool with_usage)
{
    const struct facts *facts = &step->facts;
    bool starting = facts->accepted.task_count && !facts->tasks_started;
    struct cgroup_usage usage;
    account_identify(entry, facts);
    put_text(entry, "state", facts->stop_us ? "stopping" : starting ? "starting" : "running");
    put_number(entry, "oom_kills", facts->oom_kills);
    if (with_usage && cgroup_read_usage(step->id, &usage, &(struct err){ 0 }) == 0)
        account_add_usage(entry, facts, &usage);
}

static void add_steps(json_t *status, const struct client *client)
{
    json_t *steps = put_array(status, "steps");
    double deadline = thread_cpu_seconds() + USAGE_BUDGET_SECONDS;
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (!step->facts.result_us && client_may_see(client, step->facts.accepted.uid))
                add_step(append_object(steps), step, thread_cpu_seconds() < deadline);
}

void command_status(struct client *client, UNUSED json_t *request)
{
    json_auto_t *status = json_object();
    add_daemon(status);
    add_health(status);
    add_outbox(status, client);
    add_steps(status, client);
    if (client->privileged)
        auth_failures_list(put_array(status, "auth_failures"));
    client_reply(client, status);
    auth_probe();
}
