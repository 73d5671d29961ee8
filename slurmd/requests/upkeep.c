/* Requests about the node itself. */
#include "slurmd/requests/handlers.h"

#include "slurmd/conf/node.h"
#include "slurmd/configless/configless.h"
#include "slurmd/controller/controller.h"
#include "slurmd/controller/reload.h"
#include "slurmd/energy/meter.h"
#include "slurmd/jobs/job.h"
#include "slurmd/requests/stopping.h"

void handle_ping(struct request *request)
{
    struct msg_ping_reply reply = { .node = node.name };
    hardware_usage(&reply.load_hundredths, &reply.free_memory_mib);
    request_reply(request, MSG_PING_REPLY, &reply);
}

void handle_registration_request(struct request *request)
{
    handle_ping(request);
    driver_register(&driver, true);
}

/* The controller reads the figures of one sensor, whatever the count. */
void handle_energy_poll(struct request *request)
{
    struct node_energy energy = meter_of_node();
    request_reply(request, MSG_ENERGY_POLL_REPLY,
                  &(struct msg_energy_reply){ node.name, { 1, &energy } });
}

void handle_sensor_query(struct request *request)
{
    struct node_energy energy = meter_of_node();
    request_reply(request, MSG_SENSOR_REPLY,
                  &(struct msg_energy_reply){ node.name, { energy.polled != 0, &energy } });
}

void handle_resize_memory(struct request *request)
{
    request_refuse(request, RC_NOT_SUPPORTED, "job %u keeps the memory that it started with",
                   ((const struct msg_resize_memory *)request->body)->id.job);
}

void handle_reconfigure(struct request *request)
{
    request_reply_rc(request, RC_OK);
    node_reload();
}

void handle_reconfigure_with_files(struct request *request)
{
    configless_take(TAKE(request->body));
    request_reply_rc(request, RC_OK);
}

static void leave(UNUSED void *context, UNUSED bool in_time)
{
    stopping_begin();
}

/* Only once the nodes below this one have been told. */
void handle_shutdown(struct request *request)
{
    request->replied = leave;
    request_reply_rc(request, RC_OK);
}

/* It lasts until the next reconfiguration. */
void handle_set_log_level(struct request *request)
{
    log_set_level(conf_log_level(((const struct msg_set_log_level *)request->body)->level));
    request_reply_rc(request, RC_OK);
}

void handle_set_debug_flags(struct request *request)
{
    request_refuse(request, RC_NOT_SUPPORTED, "drover has no DebugFlags");
}

static bool is_shown(const struct step *step, uid_t asker)
{
    return !step->facts.result_us && may_know_of(asker, step->facts.accepted.uid);
}

/* "42, 42.0". The caller frees it. */
static char *list_steps(uid_t asker)
{
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next) {
            if (!is_shown(step, asker))
                continue;
            fprintf(out, "%s%u", ftell(out) ? ", " : "", job->id);
            if (step->id.step != STEP_BATCH)
                fprintf(out, ".%s", step_label(step->id.step).text);
        }
    if (!ftell(out))
        fputs("NONE", out);
    fclose(out);
    return text;
}

void handle_daemon_status(struct request *request)
{
    const struct cpu_layout *layout = &node.hardware.actual;
    AUTO_FREE char *steps = list_steps(request->uid);
    struct msg_daemon_status_reply reply = {
        .started = node.started,
        .last_controller_message = controller_status().last_heard_us / 1000000,
        .log_level = conf_log_number(node.conf->log_level),
        .cpus = layout->cpus,
        .boards = layout->boards,
        .sockets = layout->sockets,
        .cores_per_socket = layout->cores,
        .threads_per_core = layout->threads,
        .memory_mib = node.hardware.memory_mib,
        .tmp_disk_mib = node.tmp_disk_mib,
        .pid = getpid(),
        .hostname = node.name,
        .log_file = node.conf->log_file,
        .steps = steps,
        .version = "drover-" DROVER_VERSION,
    };
    request_reply(request, MSG_DAEMON_STATUS_REPLY, &reply);
}

/* 1, 0 or -1 */
static int has_member(const struct step *step, uint32_t pid, struct err *err)
{
    AUTO_FREE pid_t *pids = NULL;
    ssize_t count = cgroup_members(step->id, &pids, err);
    for (ssize_t i = 0; i < count; i++)
        if ((uint32_t)pids[i] == pid)
            return 1;
    return count < 0 ? -1 : 0;
}

void handle_pid_to_job(struct request *request)
{
    uint32_t pid = ((const struct msg_pid_to_job *)request->body)->pid;
    struct err err, unlisted = { 0 };
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next) {
            int found = is_shown(step, request->uid) ? has_member(step, pid, &err) : 0;
            if (found < 0)
                unlisted = err;
            if (found > 0) {
                struct msg_pid_to_job_reply reply = { job->id, RC_OK, step_slurm_id(step).run };
                request_reply(request, MSG_PID_TO_JOB_REPLY, &reply);
                return;
            }
        }
    if (unlisted.code)
        request_refuse(request, RC_ERROR, "%s", unlisted.text);
    else
        request_reply_rc(request, RC_INVALID_JOB_ID);
}
