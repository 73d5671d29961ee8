#include "slurmd/requests/dispatch.h"

#include "slurmd/conf/node.h"
#include "slurmd/diag/auth_failures.h"
#include "slurmd/diag/probes.h"
#include "slurmd/jobs/job.h"
#include "slurmd/requests/handlers.h"
#include "slurmd/requests/refusals.h"
#include "slurmd/requests/users.h"
#include "slurmd/stepsock/caller_id.h"

/* clang-format off */
static const struct route routes[] = {
    { MSG_PING,                 FROM_CONTROLLER, handle_ping },
    { MSG_REGISTRATION_REQUEST, FROM_CONTROLLER, handle_registration_request },
    { MSG_RECONFIGURE,          FROM_CONTROLLER, handle_reconfigure, .one_way = true },
    { MSG_RECONFIGURE_WITH_FILES, FROM_CONTROLLER, handle_reconfigure_with_files, .one_way = true },
    { MSG_SET_LOG_LEVEL,        FROM_NODES,      handle_set_log_level },
    { MSG_SET_DEBUG_FLAGS,      FROM_NODES,      handle_set_debug_flags },
    { MSG_DAEMON_STATUS,        FROM_ANYONE,     handle_daemon_status },
    { MSG_PID_TO_JOB,           FROM_ANYONE,     handle_pid_to_job },
    { MSG_CALLER_ID,            FROM_ANYONE,     handle_caller_id },
    { MSG_ENERGY_POLL,          FROM_CONTROLLER, handle_energy_poll },
    { MSG_SENSOR_QUERY,         FROM_NODES,      handle_sensor_query },
    { MSG_SHUTDOWN,             FROM_CONTROLLER, handle_shutdown, .one_way = true },
    { MSG_HEALTH_CHECK,         FROM_CONTROLLER, handle_health_check },
    { MSG_NODE_HEALTH_CHECK,    FROM_CONTROLLER, handle_health_check },
    { MSG_REBOOT,               FROM_CONTROLLER, handle_reboot, .one_way = true },
    { MSG_POWER_ACTION,         FROM_CONTROLLER, handle_power_action, .one_way = true },
    { MSG_RESIZE_MEMORY,        FROM_CONTROLLER, handle_resize_memory, refusal_as_failed_resize },
    { MSG_SUSPEND,              FROM_CONTROLLER, handle_suspend, refusal_as_not_running },
    { MSG_BATCH_LAUNCH,         FROM_CONTROLLER, handle_batch_launch },
    { MSG_PROLOG_LAUNCH,        FROM_CONTROLLER, handle_prolog_launch, refusal_as_failed_prolog },
    { MSG_STEP_COMPLETE,        FROM_NODES,      handle_step_complete },
    { MSG_TERMINATE_JOB,        FROM_CONTROLLER, handle_terminate_job },
    { MSG_KILL_TIMELIMIT,       FROM_CONTROLLER, handle_terminate_job },
    { MSG_KILL_PREEMPTED,       FROM_CONTROLLER, handle_terminate_job },
    { MSG_ABORT_JOB,            FROM_CONTROLLER, handle_abort_job },
    { MSG_SIGNAL_TASKS,         FROM_OWNER,      handle_signal_tasks, refusal_as_not_running },
    { MSG_TERMINATE_TASKS,      FROM_OWNER,      handle_terminate_tasks, refusal_as_not_running },
    { MSG_NOTIFY,               FROM_OWNER,      handle_notify, .one_way = true },
    { MSG_ATTACH,               FROM_OWNER,      handle_attach },
    { MSG_STEP_STAT,            FROM_OWNER,      handle_step_stat },
    { MSG_STEP_PIDS,            FROM_OWNER,      handle_step_pids },
    { MSG_WHY,                  FROM_ANYONE,     handle_why },
    { MSG_TASK_LAUNCH,          FROM_ANYONE,     handle_task_launch },
    { MSG_FILE_BCAST,           FROM_ANYONE,     handle_file_bcast },
    { MSG_FORWARD_DATA,         FROM_ANYONE,     handle_forward_data },
};
/* clang-format on */

static const struct route *find_route(enum msg_type type)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (routes[i].type == type)
            return &routes[i];
    return NULL;
}

/* A client that was given a run id sends no job id. With neither known, no job is found. */
static void find_job_of_run(struct slurm_step *id)
{
    if (!id->run || (id->job && id->job != NO_VAL32))
        return;
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (step->facts.accepted.run == id->run && !step_is_past(step))
                id->job = job->id;
}

static int admit(const struct route *route, struct request *request, struct err *err)
{
    if (route->senders == FROM_OWNER)
        find_job_of_run(request->body);
    if (route->senders == FROM_ANYONE || is_privileged(request->uid))
        return 0;
    if (route->senders != FROM_OWNER)
        return err_set(err, 0, "uid %u is not authorized to send it", request->uid);
    uint32_t id = ((const struct slurm_step *)request->body)->job;
    const struct job *job = job_find(id);
    for (const struct step *step = job ? job->steps : NULL; step; step = step->next)
        if (!step->facts.delivered_us && step->facts.accepted.uid != request->uid)
            return err_set(err, 0, "uid %u is not authorized: job %u is another's", request->uid,
                           id);
    return 0;
}

static int code_for(const struct request *request, int rc)
{
    if (rc == RC_OK || !request->body || !is_privileged(request->uid))
        return rc;
    const struct route *route = find_route(request->frame->type);
    return route->refusal ? route->refusal(request, rc) : rc;
}

static void serve(const struct route *route, struct request *request)
{
    struct err err;
    if (route->senders == FROM_CONTROLLER)
        controller_heard(true);
    if (admit(route, request, &err) < 0)
        request_refuse(request, RC_USER_ID_MISSING, "%s", err.text);
    else
        users_look_up(request, route->handle);
}

/* Meanwhile the node could read nothing that the controller sent. */
static void note_auth_return(void)
{
    driver_note_deafness(&driver);
}

void dispatch_open(void)
{
    rpc_owner = (struct rpc_owner){ find_route,       serve,        code_for, auth_failure_note,
                                    note_auth_return, probes_answer };
}
