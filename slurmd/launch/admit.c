#include "slurmd/launch/admit.h"

#include "cgroup/devices.h"
#include "common/crashpoint.h"
#include "common/loop.h"
#include "slurmd/clocks/clocks.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/drain.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/shepherd_link.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/jobs/stand_in.h"
#include "slurmd/jobs/suspension.h"
#include "slurmd/launch/gres.h"
#include "slurmd/launch/resources.h"
#include "slurmd/rpc/server.h"
#include "slurmd/stepsock/client.h"
#include "stepd/shared/journal.h"

enum {
    SPARE_DESCRIPTORS = 64
};

static const double LATEST_REPLY = 0.8; /* of MessageTimeout */

struct admission {
    struct work_item item;
    struct step *step;
    struct request *request;

    struct facts facts;
    char *journal, *script_path;
    const char *script;
    int status;
    struct err err;
};

/* Scripts may use some of the connections' share, so that one user's wide step keeps out no job. */
static int check_descriptors(const struct facts *facts, struct err *err)
{
    size_t connections = server_connection_limit();
    if (facts->accepted.id.step == STEP_BATCH || facts->accepted.id.step == STEP_EXTERN)
        connections /= 2;
    uint64_t needed =
        step_descriptors() + connections + stepsock_client_limit() + SPARE_DESCRIPTORS;
    if (needed <= node.open_files)
        return 0;
    return err_set(err, EMFILE, "%u more tasks would pass the daemon's limit of %ju descriptors",
                   facts->accepted.task_count, (uintmax_t)node.open_files);
}

/* The description comes first: a cgroup without one would be recovered as a nameless step. */
static void set_up_kernel(struct step *step, const struct launch *launch)
{
    struct err err;
    AUTO_FREE char *path = step_spec_path(step->id);
    if (check_descriptors(&step->facts, &err) < 0 || gres_check_gpus(launch, &err) < 0 ||
        spec_write(&launch->spec, path, &err) < 0 ||
        clocks_claim(step, &launch->clocks, &err) < 0) {
        step_release_descriptors(step);
        step_fail_launch(step, FAULT_NODE, "admission", &err);
        return;
    }
    if (step->facts.placement.has_stream) /* srun waits, so fork it while the cgroups are made */
        supervisor_prepare(step);
    crash_point("before_cgroup_create", NULL);
    if (resources_create_cgroup(&step->facts.accepted, &launch->share, &err) < 0 ||
        devices_deny(step->id, &launch->spec.denied_devices, &err) < 0) {
        if (err.code == ENOTSUP)
            drain_node_for(&err);
        step_fail_launch(step, FAULT_NODE, "cgroup", &err);
        return;
    }
    crash_point("after_cgroup_create", NULL);
    suspension_take_in(step);
    if (witness_add_step(step->id, &err) < 0)
        log_warning("%s runs unwitnessed: %s", step_id_title(step->id).text, err.text);
}

static int write_files(struct admission *admission)
{
    const struct accepted *who = &admission->facts.accepted;
    if (access(admission->journal, F_OK) == 0) /* an earlier job's, which could not be retired */
        unlink(admission->journal);
    if (journal_merge(admission->journal, &admission->facts, &admission->err) < 0)
        return -1;
    if (!admission->script)
        return 0;
    return spool_write_script(admission->script_path, admission->script, who->uid, who->gid,
                              &admission->err);
}

static void write_down(struct work_item *item)
{
    struct admission *admission = CONTAINER_OF(item, struct admission, item);
    admission->status = write_files(admission);
    if (admission->status < 0 && admission->err.code == ENOENT &&
        spool_make_folders(node.spool_dir, &admission->err) == 0) /* the spool was wiped */
        admission->status = write_files(admission);
}

/* The controller requeues a launch whose reply it missed, so that one must not run here. */
static void on_replied(void *context, bool in_time)
{
    struct step *step = context;
    /* A reply in the last moments may cross the controller's timeout, which the node cannot see. */
    double took = monotonic_seconds() - step->arrived_at;
    if (!in_time ||
        (step->id.step == STEP_BATCH && took > LATEST_REPLY * node.conf->message_timeout)) {
        struct err err = { ETIMEDOUT, "the sender had stopped waiting for the reply" };
        step_fail_launch(step, FAULT_NODE, "reply", &err);
    } else {
        link_note_reply(step);
    }
    step->phase = STEP_WAITING;
    step_poke(step);
}

static void on_written(struct work_item *item)
{
    AUTO_FREE struct admission *admission = CONTAINER_OF(item, struct admission, item);
    struct step *step = admission->step;
    if (admission->status < 0) {
        step->journal_failed = true;
        drain_node_for(&admission->err);
        if (admission->script) /* a job that is under way goes on, with its facts in memory */
            step_fail_launch(step, FAULT_SPOOL, "spool", &admission->err);
    }
    if (step->facts.placement.has_stream) /* with the reply, srun begins to wait without limit */
        stand_in_add_step(&step->fd_store);
    admission->request->replied = on_replied;
    admission->request->context = step;
    request_reply_rc(admission->request, RC_OK);
    facts_clear(&admission->facts);
    free(admission->journal);
    free(admission->script_path);
}

static bool has_all_tasks(const struct launch *launch)
{
    const struct placement *placement = &launch->spec.placement.placement;
    return placement->node_count == 1 && placement->het_component == NO_VAL32 &&
           !script_subject_is_heterogeneous(&launch->subject);
}

void launch_admit(struct launch *launch, struct facts *facts, struct request *request,
                  const struct run_request *about)
{
    struct job *job = job_get(about->name.job);
    struct run *run = run_last(&job->local);
    struct admission *admission = NEW(struct admission);
    admission->request = request;
    admission->journal = spool_journal_path(facts->accepted.id);
    admission->script_path = spool_script_path(facts);
    admission->script = launch->script;
    facts_add_all(&admission->facts, facts);
    admission->step = step_new(facts, run);
    admission->step->arrived_at = request->arrived_at;
    admission->step->srun.has_all_tasks = has_all_tasks(launch);
    admission->step->launched_in = driver_epoch_of_launch(&driver, about);
    worker_run(WORKER_SPOOL, &admission->item, write_down, on_written);
    job_scripts_need_prolog(job, run, &launch->subject);
    set_up_kernel(admission->step, launch);
    spec_clear(&launch->spec);
}
