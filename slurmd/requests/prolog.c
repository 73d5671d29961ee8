/* With PrologFlags=Alloc or Contain, the controller tells each node of a job as it starts. */
#include "slurmd/requests/handlers.h"

#include "slurmd/jobs/job.h"
#include "slurmd/launch/admit.h"
#include "slurmd/node.h"

static void on_answer(void *letter, struct answer *answer)
{
    if (outbox_unless_fine(letter, answer, (int[]){ RC_INVALID_JOB_ID, RC_ALREADY_DONE, 0 }))
        return;
    outbox_done(letter);
    free(letter);
}

static void send_prolog_complete(struct letter *letter)
{
    controller_call(MSG_PROLOG_COMPLETE,
                    &(struct msg_prolog_complete){ letter->job, RC_OK, node.name }, on_answer,
                    letter);
}

/* It has no task and no shepherd: it only holds a cgroup until the job ends. */
static void launch_extern_step(struct request *request, const struct job_cred *cred)
{
    struct launch launch;
    struct facts facts = { 0 };
    struct err err;
    if (launch_prepare(&launch, cred, STEP_EXTERN, (struct strings){ 0 }, &err) < 0) {
        request_refuse(request, RC_INVALID_CREDENTIAL, "job %u: %s", cred->id.job, err.text);
        return;
    }
    launch_place(&launch, cred->job_nodes, launch.share.job_rank, NO_VAL32,
                 request->frame->dialect);
    launch_seal(&launch, &facts);
    job_make_way(job_get(cred->id.job), cred->restart_count, STEP_EXTERN);
    launch_admit(&launch, &facts, request);
}

void handle_prolog_launch(struct request *request)
{
    const struct job_cred *cred = &((const struct msg_prolog_launch *)request->body)->cred;
    const struct job *job = job_get(cred->id.job);
    if (node.conf->prolog_contain && !job_is_revoked(job, cred->restart_count, cred->created) &&
        !job_find_step(job, cred->restart_count, STEP_EXTERN))
        launch_extern_step(request, cred);
    else
        request_reply_rc(request, RC_OK);

    struct letter *letter = NEW(struct letter);
    *letter = (struct letter){ "prolog report", job->id, send_prolog_complete };
    outbox_post(letter);
}
