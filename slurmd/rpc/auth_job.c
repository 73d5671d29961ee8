#include "slurmd/rpc/auth_job.h"

#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/replays.h"

#include <string.h>
#include <time.h>

static const double RETRY_PAUSE = 0.25;

static struct err trouble;
static bool is_mungeds_trouble;

static enum auth_type type_of(const struct auth_job *job)
{
    return job->purpose == PURPOSE_MESSAGE ? job->options.type : job->options.cred_type;
}

/* A munged that several nodes share calls each forwarded credential replayed. */
static void judge_replay(struct auth_job *job)
{
    if (type_of(job) != AUTH_TYPE_MUNGE || !node.conf->shares_host || !auth_is_genuine(job->status))
        return;
    job->status = replays_seen_before(&job->sender) ? AUTH_REPLAYED : AUTH_OK;
    if (job->status == AUTH_REPLAYED)
        err_fill(&job->err, 0, "the credential is replayed");
}

static void work(struct work_item *item)
{
    struct auth_job *job = CONTAINER_OF(item, struct auth_job, item);
    job->expired = monotonic_seconds() > job->deadline; /* so that a backlog clears at once */
    if (job->expired) {
        job->status = AUTH_UNAVAILABLE;
    } else if (job->worker == WORKER_SIGN) {
        job->credential = auth_sign(&job->options, job->frame, job->reader, &job->err);
        job->status = job->credential ? AUTH_OK : AUTH_UNAVAILABLE;
    } else if (job->signature) {
        job->status = auth_verify_signature(&job->options, job->signature, job->purpose,
                                            &job->sender, &job->err);
    } else if (job->addresses) {
        job->status = auth_verify_addresses(&job->options, job->addresses, &job->sender,
                                            &job->peers, &job->err);
    } else {
        job->status = auth_verify(&job->options, job->frame, &job->sender, &job->err);
    }
}

enum auth_failure auth_job_failure(const struct auth_job *job)
{
    switch (job->status) {
    case AUTH_UNAVAILABLE:
        return job->err.code == ETIMEDOUT ? FAILURE_MUNGE_HUNG : FAILURE_MUNGE_DOWN;
    case AUTH_INVALID:
        return FAILURE_WRONG_KEY;
    case AUTH_EXPIRED:
    case AUTH_REWOUND:
        return FAILURE_CLOCK_SKEW;
    case AUTH_REPLAYED:
        return FAILURE_REPLAY;
    case AUTH_NOT_FOR_US:
        return FAILURE_WRONG_USER;
    default:
        return FAILURE_BAD_CREDENTIAL;
    }
}

/* libmunge has one code for every fault of the socket, so only its words tell a hang. */
static void name_outage(struct err *err)
{
    bool hung = strstr(err->text, "Timed-out") || strstr(err->text, strerror(EAGAIN));
    const char *colon = strstr(err->text, ": ");
    AUTO_FREE char *cause = xstrdup(colon ? colon + 2 : err->text);
    err_fill(err, 0, "munged %s: %s", hung ? "hangs" : "is down", cause);
    err->code = hung ? ETIMEDOUT : 0;
}

static void explain(struct auth_job *job)
{
    long long age = time(NULL) - job->sender.signed_at;
    bool uses_munge = type_of(job) == AUTH_TYPE_MUNGE;
    if (job->expired && auth_trouble())
        job->err = trouble;
    else if (job->expired)
        err_fill(&job->err, ETIMEDOUT, "%s",
                 uses_munge ? "munged hangs, or cannot keep up"
                            : "the node cannot keep up with tokens");
    else if (job->status == AUTH_UNAVAILABLE && uses_munge)
        name_outage(&job->err);
    else if (job->status == AUTH_REPLAYED)
        err_prefix(&job->err, "a replay");
    else if (job->status == AUTH_REWOUND)
        err_prefix(&job->err, "clock skew");
    else if (job->status == AUTH_EXPIRED)
        err_fill(&job->err, 0,
                 "clock skew: the credential has expired; the sender's clock is %lld s behind this "
                 "node's, or the message is that old",
                 age);
}

static void note_health(const struct auth_job *job)
{
    bool down = job->status == AUTH_UNAVAILABLE;
    if (down && (!auth_trouble() || trouble.code != job->err.code)) {
        is_mungeds_trouble = type_of(job) == AUTH_TYPE_MUNGE;
        log_error("%s", job->err.text);
        rpc_owner.note_auth_failure(auth_job_failure(job), is_mungeds_trouble ? "munged" : "tokens",
                                    job->err.text);
    } else if (!down && auth_trouble()) {
        log_info("%s", is_mungeds_trouble ? "munged answers again"
                                          : "the node keeps up with tokens again");
        rpc_owner.note_auth_return();
    }
    if (down)
        trouble = job->err;
    else
        *trouble.text = '\0';
}

/* The only frames that are verified besides requests are the controller's replies. */
static void count_bad_reply(const struct auth_job *job)
{
    if (!job->caller_counts_failure && job->purpose == PURPOSE_MESSAGE && job->status != AUTH_OK &&
        job->status != AUTH_UNAVAILABLE)
        rpc_owner.note_auth_failure(auth_job_failure(job), "controller", job->err.text);
}

static void on_done(struct work_item *item)
{
    struct auth_job *job = CONTAINER_OF(item, struct auth_job, item);
    explain(job);
    note_health(job);
    if (job->status == AUTH_UNAVAILABLE && monotonic_seconds() + RETRY_PAUSE < job->deadline) {
        timer_set(&job->pause, RETRY_PAUSE);
        return;
    }
    if (job->worker == WORKER_VERIFY)
        judge_replay(job);
    count_bad_reply(job);
    free((char *)job->options.socket);
    free((char *)job->options.cluster);
    token_keys_release(job->options.keys);
    job->done(job);
}

static void on_pause_over(UNUSED struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    struct auth_job *job = CONTAINER_OF(pause, struct auth_job, pause);
    worker_run(job->worker, &job->item, work, on_done);
}

static void begin(struct auth_job *job, enum worker_id worker)
{
    struct auth_options *options = &job->options; /* a copy, since a reload may come meanwhile */
    *options = node_auth_options();
    options->socket = xstrdup_if(options->socket);
    options->cluster = xstrdup_if(options->cluster);
    token_keys_hold(options->keys);
    job->worker = worker;
    job->deadline = monotonic_seconds() + node.conf->message_timeout;
    *job->err.text = '\0';
    ev_init(&job->pause, on_pause_over);
    worker_run(worker, &job->item, work, on_done);
}

void auth_job_sign(struct auth_job *job)
{
    begin(job, WORKER_SIGN);
}

void auth_job_verify(struct auth_job *job)
{
    begin(job, WORKER_VERIFY);
}

static void on_probed(struct auth_job *job)
{
    free(job->credential);
    job->done = NULL;
}

void auth_probe(void)
{
    static const struct frame ping = { .dialect = DIALECT_NEWEST, .type = MSG_PING };
    static struct auth_job job;
    static struct quota quota;
    if (job.done || !quota_take(&quota, 1, 1))
        return;
    job = (struct auth_job){ on_probed, &ping };
    auth_job_sign(&job);
}

const char *auth_trouble(void)
{
    return *trouble.text ? trouble.text : NULL;
}
