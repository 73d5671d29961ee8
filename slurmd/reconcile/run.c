#include "slurmd/reconcile/run.h"

#include "common/alloc.h"
#include "proto/types.h"

#include <utlist.h>

uint32_t run_count(const struct run_state *run)
{
    return run->name.restart - run->forgotten;
}

static struct run *find_last(const struct local_job *job, bool needs_script)
{
    struct run *last = NULL;
    for (struct run *run = job->runs; run; run = run->next)
        if (!run->is_replaced && run->state.has_script >= needs_script &&
            (!last || run->state.name.restart > last->state.name.restart))
            last = run;
    return last;
}

struct run *run_last(const struct local_job *job)
{
    return find_last(job, false);
}

struct run *run_last_script(const struct local_job *job)
{
    return find_last(job, true);
}

struct run *run_find(const struct local_job *job, uint32_t restart)
{
    for (struct run *run = job->runs; run; run = run->next)
        if (!run->is_replaced && run->state.name.restart == restart)
            return run;
    return NULL;
}

struct run *run_get(struct local_job *job, const struct run_name *name)
{
    struct run *run = run_find(job, name->restart);
    if (run)
        return run;
    run = NEW(struct run);
    run->state.name = *name;
    for (const struct run *old = job->runs; old && name->restart; old = old->next) {
        bool is_earlier = run_count(&old->state) < name->restart;
        struct tally tally = is_earlier ? old->state.after : old->state.before;
        if (old->state.name.restart <= name->restart && old->state.name.uid == name->uid &&
            tally.all > run->state.after.all)
            run->state.before = run->state.after = tally;
    }
    DL_APPEND(job->runs, run);
    return run;
}

struct run *run_recover(struct local_job *job, const struct run_name *name, bool is_script)
{
    struct run *run = run_get(job, name);
    struct run_state *state = &run->state;
    if (is_script && !state->has_script)
        state->name = *name;
    else if (is_script && name->fingerprint &&
             (name->fingerprint != state->name.fingerprint || name->uid != state->name.uid))
        *state = (struct run_state){ *name };
    state->has_script |= is_script;
    return run;
}

bool run_is_past(const struct local_job *job, const struct run *run)
{
    return run != run_last(job);
}

struct report *report_find(const struct run *run, enum report_kind kind, uint32_t step)
{
    for (struct report *report = run->reports; report; report = report->next)
        if (report->kind == kind && report->end.step == step)
            return report;
    return NULL;
}

/* A controller that forgets a requeue has the earlier run's steps again, and waits for a script. */
bool report_is_outdated(const struct local_job *job, const struct run *run,
                        const struct report *report)
{
    if (report->kind == REPORT_BATCH && run->state.has_script)
        return run != run_last_script(job);
    return report->kind != REPORT_STEP_END && run_is_past(job, run);
}

/* Any step of a job would keep the controller from missing it. */
bool report_is_listed(const struct run *run, const struct report *report)
{
    bool is_of_step = report->kind == REPORT_RUNNING || report->kind == REPORT_STEP_END ||
                      report->kind == REPORT_BATCH;
    if (!is_of_step || report->delivery)
        return false;
    const struct report *batch = report_find(run, REPORT_BATCH, STEP_BATCH);
    return !batch || !batch->is_unlisted;
}

bool run_is_in_prolog(const struct local_job *job, const struct run *run)
{
    if (run->state.is_over || run->state.has_script || run != run_last(job))
        return false;
    const struct report *report = report_find(run, REPORT_PROLOG, NO_VAL32);
    return job->owes_prolog_report || (report && !report->delivery);
}

static bool is_same_end(const struct step_end *a, const struct step_end *b)
{
    return a->step == b->step && a->signed_at == b->signed_at && a->ranks.first == b->ranks.first;
}

void run_fold(struct local_job *job, const struct run_entry *entry)
{
    const struct run_name *name = &entry->state.name;
    struct run *run =
        entry->has_end || entry->is_gone ? run_find(job, name->restart) : run_get(job, name);
    struct report *report, *next;
    if (!run)
        return;
    for (report = TAKE(run->reports); report; report = next) {
        next = report->next;
        if (entry->has_end ? is_same_end(&report->end, &entry->end) : entry->is_gone)
            free(report);
        else
            DL_APPEND(run->reports, report);
    }
    if (entry->has_end && !entry->is_gone) {
        report = NEW(struct report);
        *report = (struct report){ .kind = REPORT_STEP_END,
                                   .end = entry->end,
                                   .delivery = DELIVERY_ACKNOWLEDGED };
        DL_APPEND(run->reports, report);
    } else if (!entry->has_end && entry->is_gone) {
        DL_DELETE(job->runs, run);
        free(run);
    } else if (!entry->has_end) {
        run->state = entry->state;
    }
}
