#include "slurmd/steps/receipts.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/settling.h"
#include "slurmd/node.h"
#include "slurmd/steps/figures.h"
#include "slurmd/steps/lookup.h"

/* The file is a ring of these. A released format (docs/journal.md): take new fields from `room`. */
struct receipt {
    double taken_at; /* by the monotonic clock; 0 in an unused slot */
    int64_t credential_time;
    uint64_t run;
    uint32_t job, step, het_component;
    uint32_t has_figures;
    struct ranks_done report;
    uint8_t room[152];
};

enum {
    SLOTS = 1024
};
_Static_assert(sizeof(struct receipt) == 512, "a kill cannot tear a write within one page");

static int ring = -1;
static size_t next_slot;
static double settled_until; /* the controller can no longer forget what it took by then */

static void check_next(struct letter *letter);

static struct {
    struct letter letter;
    double began_at;
    size_t end, left; /* the slots still to be checked are the `left` before `end` */
    struct receipt receipt;
} check = { { "check of steps' ends", .send = check_next } };

static size_t slot_before(size_t slot, size_t distance)
{
    return (slot + SLOTS - distance) % SLOTS;
}

static struct receipt read_slot(size_t slot)
{
    struct receipt receipt;
    bool is_whole = pread(ring, &receipt, sizeof receipt, slot * sizeof receipt) == sizeof receipt;
    return is_whole ? receipt : (struct receipt){ 0 };
}

static void keep(struct receipt receipt)
{
    receipt.taken_at = monotonic_seconds();
    if (pwrite(ring, &receipt, sizeof receipt, next_slot * sizeof receipt) < 0)
        log_error("the receipt for a step of job %u cannot be kept: %m", receipt.job);
    else
        next_slot = (next_slot + 1) % SLOTS;
}

void receipts_keep(const struct msg_step_complete *report, int64_t credential_time)
{
    struct receipt receipt = { .credential_time = credential_time,
                               .run = report->id.run,
                               .job = report->id.job,
                               .step = report->id.step,
                               .het_component = report->id.het_component,
                               .has_figures = report->acct != NULL,
                               .report = { report->first_rank, report->last_rank,
                                           report->status } };
    struct acct_figures figures = acct_to_figures(report->acct);
    figures_store(&figures, &receipt.report);
    keep(receipt);
}

static struct slurm_step id_of(const struct receipt *receipt)
{
    return (struct slurm_step){ .run = receipt->run,
                                .job = receipt->job,
                                .step = receipt->step,
                                .het_component = receipt->het_component };
}

static void on_repeated(UNUSED void *context, struct answer *answer)
{
    if (outbox_unless_answered(&check.letter, answer))
        return;
    if (answer->rc == RC_OK)
        keep(check.receipt);
    check_next(&check.letter);
}

/* It may only be waiting for the step's other nodes. It counts no node's figures twice. */
static void repeat(const struct receipt *receipt)
{
    const struct ranks_done *report = &receipt->report;
    struct acct_figures figures = figures_load(report);
    AUTO_ARENA struct acct *acct = receipt->has_figures ? figures_for_controller(&figures) : NULL;
    log_info("%s: the controller has it as running, so its end is sent again",
             step_id_title((struct step_id){ .job = receipt->job, .step = receipt->step }).text);
    controller_call(MSG_STEP_COMPLETE,
                    &(struct msg_step_complete){ id_of(receipt), report->first, report->last,
                                                 report->status, acct },
                    on_repeated, NULL);
}

static void on_looked_up(UNUSED void *context, struct answer *answer)
{
    const struct receipt *receipt = &check.receipt;
    if (outbox_unless_answered(&check.letter, answer))
        return;
    if (lookup_result(answer, receipt->job, receipt->credential_time) == LOOKUP_SAME_STEP)
        repeat(receipt);
    else
        check_next(&check.letter);
}

/* A call that gets no answer needs no retry here: like any other, it starts the check over. */
static void check_next(struct letter *letter)
{
    if (check.left) {
        check.receipt = read_slot(slot_before(check.end, check.left--));
        lookup_start(id_of(&check.receipt), on_looked_up, NULL);
        return;
    }
    settled_until = MAX(check.began_at - SETTLING_TIME_TO_SAVE, 0);
    outbox_done(letter);
    for (struct job *job = job_first(); job; job = job_next(job))
        job_poke(job);
}

/*
 * From the newest back. A controller that took a receipt long before the newest was not a new one,
 * or it would have called by then; so it had saved whatever it took well before that receipt.
 */
void receipts_check(void)
{
    double newest = read_slot(slot_before(next_slot, 1)).taken_at, safe_until = settled_until;
    check.began_at = monotonic_seconds();
    check.end = next_slot;
    for (check.left = 0; check.left < SLOTS; check.left++) {
        double taken_at = read_slot(slot_before(check.end, check.left + 1)).taken_at;
        if (taken_at <= safe_until)
            break;
        if (taken_at < newest - SETTLING_TIME_TO_CALL)
            safe_until = MAX(safe_until, taken_at - SETTLING_TIME_TO_SAVE);
    }
    if (check.left)
        outbox_post(&check.letter);
}

bool receipts_are_being_checked(void)
{
    return check.letter.posted;
}

int receipts_open(struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/receipts", node.run_dir);
    if ((ring = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) < 0)
        return err_set(err, errno, "open %s", path);
    double newest = 0;
    for (size_t slot = 0; slot < SLOTS && read_slot(slot).taken_at > newest; slot++) {
        newest = read_slot(slot).taken_at;
        next_slot = (slot + 1) % SLOTS;
    }
    receipts_check();
    return 0;
}
