/* A block from sbcast or `srun --bcast`: checks the credential that comes with each. */
#include "slurmd/bcast/bcast.h"

#include "proto/hostlist.h"
#include "slurmd/conf/node.h"
#include "slurmd/requests/handlers.h"
#include "slurmd/requests/judging.h"

#include <time.h>

struct verification {
    struct auth_job auth;
    struct request *request;
};

static void store_if_current(struct request *request)
{
    const struct bcast_cred *cred = &((const struct msg_file_bcast *)request->body)->cred;
    struct run_name name = { .job = cred->job, .uid = cred->uid };
    struct run_request about = run_request_of(request, REQUEST_FILE, name, cred->created);
    enum judgement judgement = request_judge(request, &about, store_if_current);
    if (judgement == JUDGE_REFUSE)
        request_refuse(request, RC_CREDENTIAL_REVOKED, "job %u has ended", cred->job);
    else if (judgement == JUDGE_OBEY)
        bcast_store(request);
}

static void admit(struct request *request)
{
    const struct bcast_cred *cred = &((const struct msg_file_bcast *)request->body)->cred;
    struct err err;
    if (cred->uid != request->uid)
        request_refuse(request, RC_INVALID_CREDENTIAL, "user %u sent the credential of user %u",
                       request->uid, cred->uid);
    else if (hostlist_index(cred->nodes, node.name, &err) < 0)
        request_refuse(request, RC_INVALID_CREDENTIAL, "the credential is for other nodes");
    else if (cred->expires < time(NULL))
        request_refuse(request, RC_CREDENTIAL_EXPIRED, "job %u is out of time", cred->job);
    else
        store_if_current(request);
}

/* One credential serves many blocks, so a replay is no fault. */
static void on_verified(struct auth_job *auth)
{
    AUTO_FREE struct verification *check = CONTAINER_OF(auth, struct verification, auth);
    if (!auth_is_genuine(auth->status))
        request_refuse(check->request,
                       auth->status == AUTH_EXPIRED ? RC_CREDENTIAL_EXPIRED : RC_INVALID_CREDENTIAL,
                       "%s", auth->err.text);
    else if (!is_privileged(auth->sender.uid))
        request_refuse(check->request, RC_INVALID_CREDENTIAL,
                       "user %u signed the credential, and is neither root nor SlurmUser",
                       auth->sender.uid);
    else
        admit(check->request);
}

void handle_file_bcast(struct request *request)
{
    const struct msg_file_bcast *msg = request->body;
    if (bcast_is_known(&msg->cred)) { /* a long transfer outlasts the credential's life */
        admit(request);
        return;
    }
    struct verification *check = NEW(struct verification);
    *check = (struct verification){
        { on_verified, .signature = &msg->cred.signature, .purpose = PURPOSE_BCAST }, request
    };
    auth_job_verify(&check->auth);
}
