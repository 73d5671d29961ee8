/* srun's launch of a step's tasks, and other nodes' word that they are done with a step. */
#include "slurmd/requests/handlers.h"

#include "slurmd/conf/node.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/launch/admit.h"
#include "slurmd/launch/task_launch.h"
#include "slurmd/requests/judging.h"
#include "slurmd/steps/completion.h"
#include "stepd/shared/journal.h"

#include <time.h>

/* The signature, then the history, then the launch. */
struct credential_check {
    struct request *request;
    struct auth_job auth;
    struct work_item item;
    char *history;
    int64_t used_credential_time;
};

static const struct job_cred *cred_of(const struct request *request)
{
    return &((const struct msg_task_launch *)request->body)->cred;
}

static struct step_id id_of(const struct job_cred *cred)
{
    return job_name_step(cred->id.job, cred->restart_count, cred->id.step);
}

static void refuse(struct request *request, int rc, const char *reason)
{
    const struct job_cred *cred = cred_of(request);
    struct step_id claimed = { cred->id.job, cred->restart_count, cred->id.step };
    request_refuse(request, rc, "%s, from uid %u: %s", step_id_title(claimed).text, request->uid,
                   reason);
}

static void refuse_with_text(struct request *request, const struct err *err)
{
    log_refusal(&request->peer, step_id_title(id_of(cred_of(request))).text, err->text);
    /* A stock node that had forwarded the request would die of the text. */
    bool is_direct = request->frame->origin.any.sa_family == AF_UNSPEC;
    request_reply(request, is_direct ? MSG_RC_TEXT : MSG_RC,
                  &(struct msg_rc){ err->code, err->text });
}

static void launch_tasks(struct request *request, const struct run_request *about)
{
    const struct msg_task_launch *msg = request->body;
    union address srun = request_origin(request);
    struct launch launch;
    struct err err;
    if (task_launch_check_sizes(msg, &err) < 0) {
        refuse_with_text(request, &err);
    } else if (launch_prepare(&launch, &msg->cred, msg->id.step,
                              msg->flags & LAUNCH_EXTERNAL_LAUNCHER, msg->env, &err) < 0) {
        refuse(request, RC_INVALID_CREDENTIAL, err.text);
    } else if (task_launch_describe(&launch, msg, &srun, request->frame->dialect, &err) < 0) {
        refuse_with_text(request, &err);
        spec_clear(&launch.spec);
    } else {
        struct facts facts = { 0 };
        launch_seal(&launch, &facts);
        launch_admit(&launch, &facts, request, about);
    }
}

static bool has_expired(const struct job_cred *cred)
{
    return time(NULL) > cred->created + node.conf->cred_expire;
}

static bool is_in_use(const struct job_cred *cred)
{
    const struct step *step =
        job_find_step(job_get(cred->id.job), id_of(cred).restart, cred->id.step);
    return step && step->facts.accepted.credential_time == cred->created;
}

static void launch_if_current(struct request *request)
{
    const struct job_cred *cred = cred_of(request);
    if (has_expired(cred)) { /* while it waited; an ended run is forgotten soon after */
        refuse(request, RC_CREDENTIAL_EXPIRED, "its credential has expired");
        return;
    }
    struct run_request about = run_request_of_launch(request, REQUEST_STEP, cred);
    enum judgement judgement = request_judge(request, &about, launch_if_current);
    if (judgement == JUDGE_REFUSE)
        refuse(request, RC_CREDENTIAL_REVOKED, "its credential is revoked");
    else if (judgement == JUDGE_OBEY && is_in_use(cred))
        refuse(request, RC_CREDENTIAL_REPLAYED, "its credential is replayed");
    else if (judgement == JUDGE_OBEY &&
             request_take_launch(request, &about, cred->id.step, launch_if_current))
        launch_tasks(request, &about);
}

/* A replay never costs the controller a question, so the node's own word decides its code. */
static void refuse_replay(struct request *request)
{
    const struct job_cred *cred = cred_of(request);
    const struct run *last = run_last(&job_get(cred->id.job)->local);
    if (last && (last->state.is_over || run_count(&last->state) > cred->restart_count))
        refuse(request, RC_CREDENTIAL_REVOKED, "its credential is revoked");
    else
        refuse(request, RC_CREDENTIAL_REPLAYED, "its credential is replayed");
}

/* A token may be replayed, and MUNGE forgets what it has seen when it restarts. */
static void read_history(struct work_item *item)
{
    struct credential_check *check = CONTAINER_OF(item, struct credential_check, item);
    struct facts facts = { 0 };
    struct err ignored;
    journal_read(check->history, &facts, &ignored);
    check->used_credential_time = facts.accepted.credential_time;
    facts_clear(&facts);
}

static void on_history_read(struct work_item *item)
{
    AUTO_FREE struct credential_check *check = CONTAINER_OF(item, struct credential_check, item);
    struct request *request = check->request;
    const struct job_cred *cred = cred_of(request);
    free(check->history);
    if (check->used_credential_time == cred->created || is_in_use(cred))
        refuse_replay(request);
    else
        launch_if_current(request);
}

static void on_verified(struct auth_job *auth)
{
    AUTO_FREE struct credential_check *check = CONTAINER_OF(auth, struct credential_check, auth);
    struct request *request = check->request;
    const struct job_cred *cred = cred_of(request);
    if (!auth_is_genuine(auth->status)) {
        refuse(request,
               auth->status == AUTH_EXPIRED ? RC_CREDENTIAL_EXPIRED : RC_INVALID_CREDENTIAL,
               auth->err.text);
    } else if (!is_privileged(auth->sender.uid)) {
        refuse(request, RC_INVALID_CREDENTIAL, "neither root nor SlurmUser signed its credential");
    } else if (has_expired(cred)) {
        refuse(request, RC_CREDENTIAL_EXPIRED, "its credential has expired");
    } else if (auth->status == AUTH_REPLAYED || is_in_use(cred)) {
        refuse_replay(request);
    } else {
        check->history = spool_history_path(id_of(cred));
        worker_run(WORKER_SPOOL, &TAKE(check)->item, read_history, on_history_read);
    }
}

void handle_task_launch(struct request *request)
{
    const struct msg_task_launch *msg = request->body;
    const struct job_cred *cred = &msg->cred;
    if (msg->flags & LAUNCH_NO_ALLOC) {
        refuse(request, is_privileged(request->uid) ? RC_NOT_SUPPORTED : RC_ACCESS_DENIED,
               "drover does not support --no-allocate");
    } else if (request->uid != cred->uid && !is_privileged(request->uid)) {
        refuse(request, RC_USER_ID_MISSING, "the credential is another user's");
    } else if (msg->id.job != cred->id.job || msg->id.step != cred->id.step ||
               msg->uid != cred->uid || msg->gid != cred->gid || cred->id.step == STEP_BATCH ||
               cred->id.step == STEP_EXTERN) {
        refuse(request, RC_INVALID_CREDENTIAL, "the request and its credential disagree");
    } else {
        struct credential_check *check = NEW(struct credential_check);
        *check = (struct credential_check){
            request, { on_verified, .signature = &cred->signature, .purpose = PURPOSE_LAUNCH }
        };
        auth_job_verify(&check->auth);
    }
}

void handle_step_complete(struct request *request)
{
    const struct msg_step_complete *msg = request->body;
    struct step *step = job_find_current_step(msg->id.job, msg->id.step);
    request_reply_rc(request, step ? completion_take(step, msg) : RC_INVALID_JOB_ID);
}
