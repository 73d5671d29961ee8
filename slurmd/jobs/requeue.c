#include "slurmd/jobs/requeue.h"

#include "common/loop.h"
#include "slurmd/controller/registration.h"
#include "slurmd/jobs/job.h"
#include "slurmd/node.h"

#include <string.h>

/* Each note in AdminComment starts so. Counting them counts orphanings on every node. */
#define NOTE_START "drover: run "

static const double FIRST_POLL = 0.05, LONGEST_POLL = 5;
static const double POLL_PATIENCE = 600; /* after which the controller's own delay is long over */

static const char *const remedy_texts[] = {
    [REMEDY_RUN_SOON] = "requeued to run again at once",
    [REMEDY_REQUEUE] = "requeued with the usual delay",
    [REMEDY_HOLD] = "held, by OrphanPolicy",
    [REMEDY_GIVE_UP] = "held, since OrphanRetries is used up",
    [REMEDY_FAIL] = "not requeued",
};

bool requeue_is_due(const struct facts *facts)
{
    const struct result *result = &facts->result;
    if (result->verdict == VERDICT_OOM)
        return result->oom_cause == OOM_CAUSE_NODE &&
               node.conf->node_oom_policy == NODE_OOM_REQUEUE;
    return result->fault ? result->fault != FAULT_USER : result->status == NO_STATUS;
}

/* Then nothing of the job's can be to blame, and running it again can do no harm. */
static bool never_ran(const struct facts *facts)
{
    const struct task_ended *end = &facts->tasks[0].end;
    if (facts->result.fault > FAULT_USER)
        return true;
    if (end->source && end->source != SOURCE_LOST)
        return !end->reached_exec;
    return !facts->tasks_started && !facts->incidents[INCIDENT_JOURNAL_LOST] &&
           !facts->incidents[INCIDENT_REBOOT];
}

static const char *cause_of(const struct facts *facts)
{
    if (facts->result.verdict == VERDICT_OOM)
        return "lost a process when the node ran out of memory";
    if (facts->result.verdict == VERDICT_LAUNCH_FAILED)
        return "could not be launched";
    if (facts->incidents[INCIDENT_REBOOT])
        return "was orphaned by a reboot";
    return never_ran(facts) ? "was orphaned before it started" : "was orphaned with no exit status";
}

/* This run's note, or NULL. */
static const char *find_note(const struct step *step, const char *comment)
{
    AUTO_FREE char *start = xasprintf(NOTE_START "%u on ", step->id.restart + 1);
    return comment ? strstr(comment, start) : NULL;
}

static uint32_t count_earlier_notes(const struct step *step, const char *comment)
{
    uint32_t count = 0;
    for (const char *at = comment; at && (at = strstr(at, NOTE_START)); at++)
        count++;
    return count - (find_note(step, comment) != NULL);
}

static enum remedy choose(const struct step *step, const struct msg_job_info_reply *info)
{
    const struct facts *facts = &step->facts;
    bool used_up = count_earlier_notes(step, info->admin_comment) >= node.conf->orphan_retries;
    enum orphan_policy policy =
        facts->result.verdict == VERDICT_OOM ? ORPHAN_REQUEUE : node.conf->orphan_policy;
    if (!info->requeue)
        return REMEDY_FAIL;
    if (never_ran(facts))
        return used_up ? REMEDY_REQUEUE : REMEDY_RUN_SOON;
    if (policy != ORPHAN_REQUEUE)
        return policy == ORPHAN_HOLD ? REMEDY_HOLD : REMEDY_FAIL;
    return used_up ? REMEDY_GIVE_UP : REMEDY_RUN_SOON;
}

static enum delivery delivery_of(enum remedy remedy)
{
    return remedy == REMEDY_HOLD || remedy == REMEDY_GIVE_UP ? DELIVERY_HELD : DELIVERY_REQUEUED;
}

static void record_delivery(struct step *step, enum delivery how)
{
    step_record(step, &(struct record){ .type = RECORD_DELIVERED, .delivered = { how } });
}

/* Looks again soon, and less often the longer it takes. */
static void poll_later(struct step *step)
{
    double waited = (double)(wall_clock_us() - step->letter.posted_us) / 1e6;
    outbox_later(&step->letter, MAX(FIRST_POLL, MIN(waited / 4, LONGEST_POLL)));
}

/* The controller fails a job that the node has long left out of its registrations. */
static void wait_to_be_failed(struct step *step)
{
    step->unlisted = true;
    outbox_later(&step->letter, LONGEST_POLL);
    registration_send();
}

static void on_requeued(void *context, struct answer *answer)
{
    struct step *step = context;
    static const int refusals[] = { RC_DISABLED,       RC_BATCH_ONLY,  RC_NOT_HET_LEADER,
                                    RC_INVALID_JOB_ID, RC_JOB_PENDING, 0 };
    if (outbox_unless_fine(&step->letter, answer, refusals))
        return;
    if (answer->rc != RC_OK) {
        wait_to_be_failed(step);
        return;
    }
    step->delivered_at = monotonic_seconds();
    record_delivery(step, delivery_of(step->remedy));
    poll_later(step);
}

static void apply_remedy(struct step *step)
{
    static const uint32_t flags[] = {
        [REMEDY_HOLD] = SLURM_JOB_REQUEUE_HOLD, [REMEDY_GIVE_UP] = SLURM_JOB_SPECIAL_EXIT
    };
    if (step->remedy == REMEDY_FAIL)
        wait_to_be_failed(step);
    else
        controller_call(MSG_REQUEUE,
                        &(struct msg_requeue){ step->id.job,
                                               SLURM_JOB_RUNNING | flags[step->remedy],
                                               step->facts.accepted.run },
                        on_requeued, step);
}

/* A job that takes no updates, such as one of scrontab's, is requeued without its note. */
static void on_noted(void *context, struct answer *answer)
{
    struct step *step = context;
    if (!outbox_unless_answered(&step->letter, answer))
        apply_remedy(step);
}

static void leave_note(struct step *step, const char *old)
{
    AUTO_FREE char *comment = xasprintf("%s%s" NOTE_START "%u on %s %s: %s", old ? old : "",
                                        old && *old ? "; " : "", step->id.restart + 1, node.name,
                                        cause_of(&step->facts), remedy_texts[step->remedy]);
    log_warning("%s %s: %s", step_id_title(step->id).text, cause_of(&step->facts),
                remedy_texts[step->remedy]);
    struct msg_update_job update = MSG_UPDATE_JOB_UNSET;
    update.job = step->id.job;
    update.admin_comment = comment;
    if (step->remedy == REMEDY_FAIL)
        update.requeue = 0;
    controller_call(MSG_UPDATE_JOB, &update, on_noted, step);
}

static void on_hurried(void *context, struct answer *answer)
{
    struct step *step = context;
    if (!outbox_unless_answered(&step->letter, answer))
        report_finish(step, DELIVERY_REQUEUED);
}

/* The controller sets its delay only when the last node has finished with the run. */
static void shorten_delay(struct step *step, const struct msg_job_info_reply *info)
{
    record_delivery(step, delivery_of(step->remedy));
    bool waits = SLURM_JOB_BASE(info->state) == SLURM_JOB_PENDING &&
                 info->restart_count == step->id.restart + 1 &&
                 wall_clock_us() - step->facts.delivered_us < POLL_PATIENCE * 1e6;
    if (!waits || step->remedy == REMEDY_REQUEUE) {
        report_finish(step, DELIVERY_REQUEUED);
    } else if (info->state & SLURM_JOB_COMPLETING || step->job->revocation.owes_epilog) {
        poll_later(step);
    } else {
        struct msg_update_job update = MSG_UPDATE_JOB_UNSET;
        update.job = step->id.job;
        /* Past the second of the revocation, which a stock node cannot tell from the new run's. */
        update.begin_time = MAX(step->job->revocation.time + 1, 1);
        controller_call(MSG_UPDATE_JOB, &update, on_hurried, step);
    }
}

void requeue_proceed(struct step *step, enum standing standing,
                     const struct msg_job_info_reply *info)
{
    bool noted = find_note(step, info->admin_comment);
    bool is_oom = step->facts.result.verdict == VERDICT_OOM;
    step->remedy = choose(step, info);
    if (standing == STANDING_MOVED_ON && noted)
        shorten_delay(step, info);
    else if (standing != STANDING_RUNNING)
        report_finish(step, SLURM_JOB_BASE(info->state) == SLURM_JOB_NODE_FAIL ? DELIVERY_NODE_FAIL
                                                                               : DELIVERY_STALE);
    else if (is_oom && step->remedy == REMEDY_FAIL)
        report_completion(step);
    else if (noted || step->unlisted)
        apply_remedy(step);
    else
        leave_note(step, info->admin_comment);
}
