/* Every label's values come from a fixed list: none names a job, a user or a peer. */
#include "slurmd/diag/metrics.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/auth_failures.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/health.h"
#include "slurmd/diag/job_metrics.h"
#include "slurmd/diag/prometheus.h"
#include "slurmd/diag/wording.h"
#include "slurmd/jobs/job.h"
#include "stepd/shared/verdict_words.h"

static uint64_t started, ended[VERDICT_ORPHANED + 1], oom_kills[OOM_CAUSE_NODE + 1];
static uint64_t incidents[INCIDENT_KIND_END];
static struct histogram launches, scripts[2]; /* prologs, then epilogs */
static uint64_t failed_scripts[2];

static void count_kills(uint64_t cause, uint64_t count)
{
    oom_kills[cause < COUNT_OF(oom_kills) ? cause : OOM_CAUSE_UNKNOWN] += count;
}

void metrics_count(const struct facts *facts, const struct record *record)
{
    if (record->type == RECORD_TASK_STARTED) {
        started++;
    } else if (record->type == RECORD_OOM_KILL) {
        count_kills(record->oom_kill.cause, 1);
    } else if (record->type == RECORD_INCIDENT) {
        incidents[record->incident.kind]++;
    } else if (record->type == RECORD_RESULT && record->result.verdict < COUNT_OF(ended)) {
        ended[record->result.verdict]++;
        /* Only a step's first kills have records of their own. */
        count_kills(record->result.oom_cause, facts->oom_kills - facts->victim_count);
    }
}

void metrics_count_launch(double seconds)
{
    histogram_add(&launches, seconds);
}

void metrics_count_script(bool is_epilog, const struct script *script)
{
    failed_scripts[is_epilog] += script->status != 0;
    histogram_add(&scripts[is_epilog], monotonic_seconds() - script->started_at);
}

static void write_counters(FILE *out)
{
    struct family family = family_begin(out, "counter", "steps_started_total", NULL,
                                        "Steps whose first task has started.");
    family_sample(family, NULL, (double)started);
    family =
        family_begin(out, "counter", "steps_ended_total", "verdict", "Steps that have a result.");
    for (size_t i = VERDICT_COMPLETED; i < COUNT_OF(ended); i++)
        family_sample(family, verdict_name(i), (double)ended[i]);
    family = family_begin(out, "counter", "oom_kills_total", "cause",
                          "Processes of jobs that the kernel killed, by whose memory ran out.");
    for (size_t i = 0; i < COUNT_OF(oom_kills); i++)
        family_sample(family, oom_cause_name(i), (double)oom_kills[i]);
    family = family_begin(out, "counter", "incidents_total", "kind",
                          "Faults of the node's own software that steps met.");
    for (size_t i = INCIDENT_SHEPHERD_DIED; i < COUNT_OF(incidents); i++)
        family_sample(family, incident_words(i).name, (double)incidents[i]);
    family = family_begin(out, "counter", "auth_failures_total", "kind",
                          "Messages that could not be authenticated or signed.");
    for (size_t i = 0; i < FAILURE_END; i++)
        family_sample(family, auth_failure_name(i), (double)auth_failure_total(i));
}

static void write_work(FILE *out)
{
    size_t running = 0;
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            running += !step->facts.result_us;
    const struct outbox_message *oldest = driver.outbox.pending;
    write_gauge(out, "steps_running", "Steps that have no result yet.", (double)running);
    write_gauge(out, "outbox_pending", "Messages that wait for the controller.",
                (double)driver.outbox.pending_count);
    write_gauge(out, "outbox_oldest_seconds", "How long the oldest of them has waited.",
                oldest ? monotonic_seconds() - oldest->pending_since : 0);

    struct family family = family_begin(out, "gauge", "lane_waiting", "lane",
                                        "Chores that a worker thread has to do.");
    for (enum worker_id id = 0; id < WORKER_END; id++)
        family_sample(family, worker_status(id).name, (double)worker_status(id).waiting);
    family = family_begin(out, "gauge", "lane_busy_seconds", "lane",
                          "How long a worker thread has been on its present chore.");
    for (enum worker_id id = 0; id < WORKER_END; id++)
        family_sample(family, worker_status(id).name, worker_status(id).busy_seconds);
}

static double age_of(const struct script *script)
{
    return script->state == SCRIPT_RUNNING ? monotonic_seconds() - script->started_at : 0;
}

static void write_durations(FILE *out)
{
    write_histogram(out, "launch_seconds",
                    "From a launch request to its first task, with any wait for the prolog.",
                    &launches);
    write_histogram(out, "prolog_seconds", "How long prologs took.", &scripts[0]);
    write_histogram(out, "epilog_seconds", "How long epilogs took.", &scripts[1]);
    struct family family = family_begin(out, "counter", "script_failures_total", "script",
                                        "Prologs and epilogs that failed.");
    family_sample(family, "prolog", (double)failed_scripts[0]);
    family_sample(family, "epilog", (double)failed_scripts[1]);
    double prolog = 0, epilog = 0;
    for (const struct job *job = job_first(); job; job = job_next(job)) {
        prolog = MAX(prolog, age_of(&job->scripts.prolog));
        epilog = MAX(epilog, age_of(&job->scripts.epilog));
    }
    family = family_begin(out, "gauge", "script_oldest_seconds", "script",
                          "How long the oldest one that still runs has run.");
    family_sample(family, "prolog", prolog);
    family_sample(family, "epilog", epilog);
}

static void write_health(FILE *out)
{
    struct family family = family_begin(out, "gauge", "build_info", "version", "drover's version.");
    family_sample(family, DROVER_VERSION, 1);
    write_gauge(out, "start_time_seconds", "When the daemon started.", (double)node.started);
    write_gauge(out, "witness_loaded", "Whether all of the BPF witness is loaded.",
                witness_is_whole());
    family =
        family_begin(out, "gauge", "healthy", "part", "Whether a part that drover needs answers.");
    for (const struct health_part *part = health_parts; part->name; part++) {
        AUTO_FREE char *trouble = part->trouble();
        family_sample(family, part->name, !trouble);
    }
}

void metrics_write(FILE *out)
{
    write_counters(out);
    write_work(out);
    write_durations(out);
    write_health(out);
}

void command_metrics(struct client *client, json_t *request)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    metrics_write(out);
    if (json_is_true(json_object_get(request, "jobs")))
        job_metrics_write(out, client);
    fclose(out);
    json_auto_t *reply = json_pack("{ss}", "text", text);
    client_reply(client, reply);
}
