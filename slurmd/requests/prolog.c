/* With PrologFlags=Alloc or Contain, the controller tells each node of a job as it starts. */
#include "slurmd/requests/handlers.h"

#include "slurmd/conf/node.h"
#include "slurmd/launch/admit.h"
#include "slurmd/requests/judging.h"
#include "slurmd/steps/x11.h"

/* It has no task and no shepherd: it only holds a cgroup until the job ends. */
static void launch_extern_step(struct request *request, const struct job_cred *cred,
                               const struct run_request *about)
{
    struct launch launch;
    struct facts facts = { 0 };
    struct err err;
    if (launch_prepare(&launch, cred, STEP_EXTERN, false, (struct strings){ 0 }, &err) < 0) {
        request_refuse(request, RC_INVALID_CREDENTIAL, "job %u: %s", cred->id.job, err.text);
        return;
    }
    launch_place(&launch, cred->job_nodes, launch.share.job_rank, NO_VAL32,
                 request->frame->dialect);
    const struct msg_prolog_launch *msg = request->body;
    x11_open(&launch.spec, &msg->x11, cred->home);
    launch_seal(&launch, &facts);
    launch_admit(&launch, &facts, request, about);
}

void handle_prolog_launch(struct request *request)
{
    const struct msg_prolog_launch *msg = request->body;
    const struct job_cred *cred = &msg->cred;
    struct run_request about = run_request_of_launch(request, REQUEST_STEP, cred);
    enum judgement judgement = request_judge(request, &about, handle_prolog_launch);
    if (judgement == JUDGE_REFUSE)
        request_reply_rc(request, RC_OK);
    struct run *run = judgement == JUDGE_OBEY
                          ? request_take_launch(request, &about, STEP_EXTERN, handle_prolog_launch)
                          : NULL;
    if (!run)
        return;
    struct job *job = job_get(cred->id.job);
    /* srun will ask this node for its steps and get only an error code, so say why beforehand. */
    if (msg->wants_stepmgr)
        driver_report(&driver, &job->local, run,
                      &(struct report){ REPORT_NOTICE,
                                        { NO_VAL32 },
                                        .text = "drover does not support --stepmgr" });
    struct script_subject subject = script_subject_of(cred);
    subject.het_job = msg->het_job;
    subject.work_dir = msg->work_dir;
    subject.gres = &msg->gres;
    subject.spank_env = msg->spank_env;
    job_scripts_need_prolog(job, run, &subject);
    job_scripts_owe_report(job);
    if (node.conf->prolog_contain && !job_find_step(job, cred->restart_count, STEP_EXTERN))
        launch_extern_step(request, cred, &about);
    else
        request_reply_rc(request, RC_OK);
}
