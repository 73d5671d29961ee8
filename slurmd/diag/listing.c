#include "slurmd/diag/listing.h"

#include "common/alloc.h"
#include "slurmd/diag/account.h"
#include "slurmd/diag/job_answer.h"
#include "slurmd/diag/journals.h"
#include "stepd/shared/journal.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

struct file {
    struct step_id id;
    double changed; /* or INFINITY, while its step may still run */
};

struct files {
    bool needs_times;
    struct file *items;
    size_t count;
};

struct run_files {
    const struct file *first;
    size_t count;
    int64_t accepted_us; /* of the first */
};

static void add_file(const struct journal_entry *entry, void *context)
{
    struct files *files = context;
    struct file file = { entry->id, INFINITY };
    struct stat status;
    if (files->needs_times && entry->folder == IN_HISTORY &&
        fstatat(entry->dir, entry->name, &status, 0) == 0)
        file.changed = (double)status.st_mtime + 2; /* its clock is coarse */
    files->items = xreallocarray(files->items, files->count + 1, sizeof file);
    files->items[files->count++] = file;
}

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

/* Within a run, the script comes first and then the latest step. */
static int by_run(const void *left, const void *right)
{
    const struct step_id *a = left, *b = right;
    return DESCENDING(a->job, b->job)
               ?: DESCENDING(a->restart, b->restart)
                      ?: DESCENDING(a->step == STEP_BATCH, b->step == STEP_BATCH)
                             ?: DESCENDING(a->step, b->step);
}

static int newest_first(const void *left, const void *right)
{
    const struct run_files *a = left, *b = right;
    return DESCENDING(a->accepted_us, b->accepted_us) ?: by_run(a->first, b->first);
}

/* 0 if the run is another user's. */
static int64_t acceptance_of(const struct listing *listing, struct step_id id)
{
    struct accepted accepted;
    int64_t time_us = 0;
    for (enum journal_folder folder = 0; folder < JOURNAL_FOLDERS && !time_us; folder++) {
        AUTO_FREE char *path = journals_path(folder, id);
        time_us = journal_read_acceptance(AT_FDCWD, path, &accepted);
    }
    return listing->any_owner || accepted.uid == listing->owner ? time_us : 0;
}

/* Those that may be wanted. `runs` has room for one to a file. */
static size_t find_runs(const struct listing *listing, const struct files *files,
                        struct run_files *runs)
{
    size_t count = 0;
    for (const struct file *file = files->items, *end = file + files->count; file < end;) {
        struct run_files run = { file };
        double changed = 0;
        for (; file < end && file->id.job == run.first->id.job &&
               file->id.restart == run.first->id.restart;
             file++, run.count++)
            changed = MAX(changed, file->changed);
        if (changed >= listing->since && (run.accepted_us = acceptance_of(listing, run.first->id)))
            runs[count++] = run;
    }
    qsort(runs, count, sizeof *runs, newest_first);
    return count;
}

static void read_step(struct listing *listing, struct step_id id, struct facts *facts)
{
    for (enum journal_folder folder = 0; folder < JOURNAL_FOLDERS && !facts->accepted_us;
         folder++) {
        AUTO_FREE char *path = journals_path(folder, id);
        struct err err;
        if (journal_read(path, facts, &err) < 0)
            listing->err = err;
    }
}

/* What a run's steps add up to. */
struct totals {
    struct accepted lead;
    int64_t lead_accepted_us, began_us, ended_us;
    uint64_t steps, cpu_us;
    bool runs, lacks_cpu_time;
    json_t *accounts; /* of as many as `why` looks at */
};

static void add_step(struct totals *totals, const struct facts *facts)
{
    const struct result *result = &facts->result;
    if (!totals->steps) {
        totals->lead = facts->accepted;
        totals->lead_accepted_us = totals->began_us = facts->accepted_us;
    }
    bool is_of_earlier_job = totals->lead.id.step == STEP_BATCH && facts->result_us &&
                             facts->result_us < totals->lead_accepted_us;
    if (facts->accepted.uid != totals->lead.uid || (totals->steps && is_of_earlier_job))
        return;
    totals->began_us = MIN(totals->began_us, facts->accepted_us);
    totals->ended_us = MAX(totals->ended_us, facts->result_us);
    totals->runs |= !facts->result_us;
    totals->cpu_us += result->user_us + result->system_us;
    totals->lacks_cpu_time |= !(result->measured & MEASURED_CPU);
    if (totals->steps++ < MAX_STEPS_IN_ANSWER)
        json_array_append_new(totals->accounts, account_of(facts));
}

static void add_figures(json_t *row, const struct totals *totals)
{
    const struct accepted *lead = &totals->lead;
    double cpu = (double)totals->cpu_us / 1e6;
    double allotted = (double)(totals->ended_us - totals->began_us) / 1e6 * lead->job_cpus;
    put_known(row, "limit_bytes", lead->job_memory);
    put_known(row, "cpus", lead->job_cpus);
    put(row, "cpu_seconds", totals->lacks_cpu_time ? NULL : json_real(cpu));
    put(row, "cpu_efficiency",
        totals->lacks_cpu_time || allotted <= 0 ? NULL : json_real(cpu / allotted));
}

static json_t *row_of(const struct totals *totals)
{
    static const char *const from_lead[] = { "job",        "restart", "array_job",
                                             "array_task", "name",    "uid" };
    static const char *const from_answer[] = { "peak_bytes", "gpu_count", "gpu_peak_bytes",
                                               "gpu_memory_bytes", "idle_gpus" };
    json_auto_t *answer = json_object();
    json_t *row = json_object();
    job_answer_add(answer, totals->accounts, totals->steps <= MAX_STEPS_IN_ANSWER);
    for (size_t i = 0; i < COUNT_OF(from_lead); i++)
        copy_member(row, json_array_get(totals->accounts, 0), from_lead[i]);
    copy_member(row, answer, "verdict");
    put_number(row, "steps", totals->steps);
    put_time(row, "accepted", totals->began_us);
    put_time(row, "ended", totals->runs ? 0 : totals->ended_us);
    for (size_t i = 0; i < COUNT_OF(from_answer); i++)
        copy_member(row, answer, from_answer[i]);
    add_figures(row, totals);
    return row;
}

static void add_run(struct listing *listing, const struct file *run, size_t length)
{
    json_auto_t *accounts = json_array();
    struct totals totals = { .accounts = accounts };
    for (size_t i = 0; i < length; i++) {
        AUTO_FACTS struct facts facts = { 0 };
        if (i == 0 || run[i].id.step != run[i - 1].id.step)
            read_step(listing, run[i].id, &facts);
        if (facts.accepted_us)
            add_step(&totals, &facts);
        /* Another user's job may have taken the id since acceptance_of looked. */
        if (totals.steps && !listing->any_owner && totals.lead.uid != listing->owner)
            return;
    }
    if (!totals.steps || (double)totals.began_us / 1e6 > listing->until ||
        (!totals.runs && (double)totals.ended_us / 1e6 < listing->since))
        return;
    json_auto_t *row = row_of(&totals);
    if (*listing->verdict && !string_is(row, "verdict", listing->verdict))
        return;
    listing->has_more = json_array_size(listing->rows) == listing->most;
    if (!listing->has_more)
        json_array_append(listing->rows, row);
}

void listing_make(struct listing *listing)
{
    struct files files = { .needs_times = listing->since != 0 };
    listing->rows = json_array();
    journals_walk("", add_file, &files, &listing->err);
    if (!files.count)
        return;
    qsort(files.items, files.count, sizeof *files.items, by_run);
    AUTO_FREE struct run_files *runs = xcalloc(files.count, sizeof *runs);
    size_t count = find_runs(listing, &files, runs);
    for (size_t i = 0; i < count && !listing->has_more; i++)
        add_run(listing, runs[i].first, runs[i].count);
    free(files.items);
}
