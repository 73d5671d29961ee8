#include "slurmd/rpc/munge.h"

#include "common/loop.h"
#include "slurmd/node.h"

#include <string.h>
#include <time.h>
#include <uthash.h>

static const double RETRY_PAUSE = 0.25;

static struct err trouble;

/* In the order of arrival, which is nearly that of expiry. */
static struct seen_credential {
    uint8_t fingerprint[sizeof((struct auth_sender *)0)->fingerprint];
    int64_t expires;
    UT_hash_handle hh;
} * seen_credentials;

static bool seen_before(const struct auth_sender *sender)
{
    struct seen_credential *seen;
    while ((seen = seen_credentials) && seen->expires < time(NULL)) {
        HASH_DEL(seen_credentials, seen);
        free(seen);
    }
    HASH_FIND(hh, seen_credentials, sender->fingerprint, sizeof sender->fingerprint, seen);
    if (seen)
        return true;
    seen = NEW(struct seen_credential);
    memcpy(seen->fingerprint, sender->fingerprint, sizeof seen->fingerprint);
    seen->expires = sender->expires;
    HASH_ADD(hh, seen_credentials, fingerprint, sizeof seen->fingerprint, seen);
    return false;
}

/* A munged that several nodes share calls each forwarded credential replayed. */
static void judge_replay(struct munge_job *job)
{
    if (!node.conf->shares_host || (job->status != AUTH_OK && job->status != AUTH_REPLAYED))
        return;
    job->status = seen_before(&job->sender) ? AUTH_REPLAYED : AUTH_OK;
    if (job->status == AUTH_REPLAYED)
        err_fill(&job->err, 0, "the credential is replayed");
}

static void work(struct chore *chore)
{
    struct munge_job *job = CONTAINER_OF(chore, struct munge_job, chore);
    if (monotonic_seconds() > job->deadline) { /* so that a backlog clears at once */
        job->status = AUTH_MUNGED_DOWN;
        if (!*job->err.text)
            err_fill(&job->err, ETIMEDOUT, "wait for munged");
    } else if (job->lane == LANE_SIGN) {
        job->credential = auth_sign(&job->options, job->frame, job->reader, &job->err);
        job->status = job->credential ? AUTH_OK : AUTH_MUNGED_DOWN;
    } else if (job->signature) {
        job->status = auth_verify_signature(&job->options, job->signature, &job->sender, &job->err);
    } else {
        job->status = auth_verify(&job->options, job->frame, &job->sender, &job->err);
    }
}

static void note_health(const struct munge_job *job)
{
    bool down = job->status == AUTH_MUNGED_DOWN;
    if (down && !munge_trouble())
        log_error("munged does not answer: %s", job->err.text);
    else if (!down && munge_trouble())
        log_info("munged answers again");
    if (down)
        trouble = job->err;
    else
        *trouble.text = '\0';
}

static void on_done(struct chore *chore)
{
    struct munge_job *job = CONTAINER_OF(chore, struct munge_job, chore);
    note_health(job);
    if (job->status == AUTH_MUNGED_DOWN && monotonic_seconds() + RETRY_PAUSE < job->deadline) {
        timer_set(&job->pause, RETRY_PAUSE);
        return;
    }
    if (job->lane == LANE_VERIFY)
        judge_replay(job);
    free((char *)job->options.socket);
    job->done(job);
}

static void on_pause_over(UNUSED struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    struct munge_job *job = CONTAINER_OF(pause, struct munge_job, pause);
    lane_run(job->lane, &job->chore, work, on_done);
}

static void begin(struct munge_job *job, enum lane_id lane)
{
    const char *socket = node.conf->munge_socket;
    job->lane = lane;
    job->options = (struct auth_options){ socket ? xstrdup(socket) : NULL, node.conf->munge_ttl };
    job->deadline = monotonic_seconds() + node.conf->message_timeout;
    *job->err.text = '\0';
    ev_init(&job->pause, on_pause_over);
    lane_run(lane, &job->chore, work, on_done);
}

void munge_sign(struct munge_job *job)
{
    begin(job, LANE_SIGN);
}

void munge_verify(struct munge_job *job)
{
    begin(job, LANE_VERIFY);
}

const char *munge_trouble(void)
{
    return *trouble.text ? trouble.text : NULL;
}
