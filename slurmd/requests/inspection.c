/* sattach, sstat and `drover why --cluster`. */
#include "slurmd/requests/handlers.h"

#include "slurmd/conf/node.h"
#include "slurmd/controller/accounting.h"
#include "slurmd/diag/client.h"
#include "slurmd/diag/why.h"
#include "slurmd/jobs/job.h"
#include "slurmd/rpc/address.h"
#include "slurmd/steps/census.h"
#include "slurmd/steps/completion.h"
#include "slurmd/steps/gpu_use.h"
#include "slurmd/steps/sampling.h"
#include "slurmd/steps/srun.h"
#include "slurmd/steps/step_energy.h"

#include <string.h>

static struct step *find_asked(const struct request *request)
{
    const struct slurm_step *id = &((const struct msg_step_query *)request->body)->id;
    return job_find_current_step(id->job, id->step);
}

/* Other nodes take any refusal to mean that the step is over. The caller frees the items. */
static struct u32s pids_of(const struct step *step)
{
    struct err err;
    pid_t *pids = NULL;
    ssize_t count = cgroup_members(step->id, &pids, &err);
    if (count >= 0)
        return (struct u32s){ count, (uint32_t *)pids };
    free(pids);
    log_error("%s: only its tasks are listed: %s", step_id_title(step->id).text, err.text);
    const struct facts *facts = &step->facts;
    struct u32s tasks = { 0, xcalloc(facts->accepted.task_count, sizeof(uint32_t)) };
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        if (facts->tasks[i].start.pid && !facts->tasks[i].end.source)
            tasks.items[tasks.count++] = facts->tasks[i].start.pid;
    return tasks;
}

void handle_step_pids(struct request *request)
{
    const struct step *step = find_asked(request);
    if (!step || !completion_is_pending(step)) {
        request_reply_rc(request, RC_INVALID_JOB_ID);
        return;
    }
    struct msg_step_pids_reply reply = { node.name, pids_of(step) };
    request_reply(request, MSG_STEP_PIDS_REPLY, &reply);
    free(reply.pids.items);
}

static void reply_with_figures(void *context)
{
    struct request *request = context;
    struct step *step = find_asked(request);
    struct cgroup_usage usage;
    struct err err = { ENOENT };
    if (!step || step->facts.delivered_us || sampling_now(step, &usage, &err) < 0) {
        if (err.code == ENOENT)
            request_reply_rc(request, RC_INVALID_JOB_ID);
        else
            request_refuse(request, RC_ERROR, "%s", err.text);
        return;
    }
    step_energy_update(step);
    struct acct_figures figures = accounting_so_far(&step->facts, &usage);
    AUTO_ARENA struct acct *acct = accounting_for_controller(&figures);
    struct msg_step_stat_reply reply = { RC_OK, MAX(step->facts.accepted.task_count, 1), acct,
                                         node.name, pids_of(step) };
    request_reply(request, MSG_STEP_STAT_REPLY, &reply);
    free(reply.pids.items);
}

static void count_and_reply(void *request)
{
    struct step *step = find_asked(request);
    if (!step || !census_start(step, reply_with_figures, request))
        reply_with_figures(request);
}

void handle_step_stat(struct request *request)
{
    const struct step *step = find_asked(request);
    if (step)
        gpu_use_refresh(step, count_and_reply, request);
    else
        reply_with_figures(request);
}

static int attach(struct step *step, const struct request *request)
{
    const struct msg_attach *msg = request->body;
    struct bytes key = msg->cred.signature.value;
    uint32_t rank = step->facts.placement.node_rank;
    union address address = request_origin(request);
    struct {
        struct control_attach head;
        uint8_t key[CONTROL_MAX_BYTES - sizeof(struct control_attach)];
    } order = { .head.dialect = request->frame->dialect };
    if (!msg->io_ports.count || !msg->reply_ports.count || !key.size || key.size > sizeof order.key)
        return EINVAL;
    order.head.port = msg->io_ports.items[rank % msg->io_ports.count];
    text_copy(order.head.address, sizeof order.head.address, address_text(&address).text);
    memcpy(order.key, key.data, key.size);
    if (!step->facts.tasks_started ||
        !channel_send(&step->supervisor.channel, CONTROL(CONTROL_ATTACH, .bytes = &order,
                                                         .size = sizeof order.head + key.size)))
        return RC_JOB_NOT_RUNNING;
    address_set_port(&address, msg->reply_ports.items[rank % msg->reply_ports.count]);
    srun_attach(&step->srun, address, request->uid, request->frame->dialect);
    return RC_OK;
}

void handle_attach(struct request *request)
{
    struct step *step = find_asked(request);
    struct msg_attach_reply reply = { RC_INVALID_JOB_ID, node.name };
    if (step && step->facts.placement.has_stream && !step->facts.result_us)
        reply.rc = attach(step, request);

    uint32_t count = reply.rc == RC_OK ? step->facts.accepted.task_count : 0;
    AUTO_FREE uint32_t *ids = xcalloc(count, sizeof *ids);
    AUTO_FREE uint32_t *pids = xcalloc(count, sizeof *pids);
    AUTO_FREE char **programs = xcalloc(count, sizeof *programs);
    uint32_t listed = 0;
    for (uint32_t i = 0; i < count; i++) {
        /* sattach waits to hear of the end of each task in this list. */
        if (step->facts.tasks[i].marked[MARK_SRUN_TOLD])
            continue;
        ids[listed] = step->facts.tasks[i].global_id;
        pids[listed] = step->facts.tasks[i].start.pid;
        programs[listed++] = step->facts.accepted.name;
    }
    reply.tasks = (struct u32s){ listed, ids };
    reply.pids = (struct u32s){ listed, pids };
    reply.programs = (struct strings){ listed, programs };
    request_reply(request, MSG_ATTACH_REPLY, &reply);
}

/* The samples are most of an answer, and only a single node's is drawn. */
static void reply_to_why(void *request, json_t *reply)
{
    size_t i;
    json_t *account;
    json_array_foreach(json_object_get(reply, "steps"), i, account)
        json_object_del(account, "samples");
    AUTO_FREE char *line = to_json_line(reply);
    request_reply(request, MSG_WHY_REPLY, &(struct msg_text){ line });
}

void handle_why(struct request *request)
{
    const char *job = ((const struct msg_text *)request->body)->text;
    if (job && strlen(job) > MAX_REQUEST_BYTES) {
        request_refuse(request, RC_MESSAGE_TOO_LONG, "its job id is too long");
    } else if (client_asks_too_often(request->uid)) {
        json_auto_t *refusal = refusal_of("busy", "too many requests; try again shortly");
        reply_to_why(request, refusal);
    } else {
        why_ask(job, request->uid, reply_to_why, request);
    }
}
