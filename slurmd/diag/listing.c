#include "slurmd/diag/listing.h"

#include "common/alloc.h"
#include "slurmd/diag/account.h"
#include "slurmd/diag/job_answer.h"
#include "stepd/shared/journal.h"

#include <fcntl.h>
#include <sys/stat.h>

/* In this order, a journal that is retired meanwhile is not missed. */
static const char *const folders[] = { "journal", "history" };

struct file {
    struct step_id id;
    double changed; /* the latest among its run's files, once they are sorted */
};

struct files {
    struct file *items;
    size_t count;
};

static void list_folder(struct listing *listing, const char *name, struct files *files)
{
    AUTO_FREE char *path = xasprintf("%s/%s", listing->spool_dir, name);
    AUTO_CLOSEDIR DIR *dir = opendir(path);
    if (!dir)
        err_fill(&listing->err, errno, "read %s", path);
    struct step_id id;
    struct stat file;
    for (struct dirent *entry; dir && (entry = readdir(dir));)
        if (step_id_parse(entry->d_name, &id) &&
            fstatat(dirfd(dir), entry->d_name, &file, 0) == 0) {
            files->items = xreallocarray(files->items, files->count + 1, sizeof *files->items);
            files->items[files->count++] =
                (struct file){ id,
                               (double)file.st_mtim.tv_sec + (double)file.st_mtim.tv_nsec / 1e9 };
        }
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

static int newest_run_first(const void *left, const void *right)
{
    const struct file *a = left, *b = right;
    return DESCENDING(a->changed, b->changed) ?: by_run(a, b);
}

static size_t length_of_run(const struct files *files, size_t first)
{
    const struct file *run = &files->items[first];
    size_t length = 1;
    while (first + length < files->count && run[length].id.job == run->id.job &&
           run[length].id.restart == run->id.restart)
        length++;
    return length;
}

static void sort_by_runs(struct files *files)
{
    qsort(files->items, files->count, sizeof *files->items, by_run);
    for (size_t first = 0, length; first < files->count; first += length) {
        struct file *run = &files->items[first];
        length = length_of_run(files, first);
        for (size_t i = 1; i < length; i++)
            run->changed = MAX(run->changed, run[i].changed);
        for (size_t i = 1; i < length; i++)
            run[i].changed = run->changed;
    }
    qsort(files->items, files->count, sizeof *files->items, newest_run_first);
}

static void read_step(struct listing *listing, struct step_id id, struct facts *facts)
{
    for (size_t i = 0; i < COUNT_OF(folders) && !facts->accepted_us; i++) {
        AUTO_FREE char *path =
            xasprintf("%s/%s/%s", listing->spool_dir, folders[i], step_id_name(id).text);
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
    totals->lacks_cpu_time |=
        !(result->measured & MEASURED_CPU || result->user_us || result->system_us);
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
    json_auto_t *answer = json_object();
    json_t *row = json_object();
    job_answer_add(answer, totals->accounts, false);
    for (size_t i = 0; i < COUNT_OF(from_lead); i++)
        copy_member(row, json_array_get(totals->accounts, 0), from_lead[i]);
    copy_member(row, answer, "verdict");
    put_number(row, "steps", totals->steps);
    put_time(row, "accepted", totals->began_us);
    put_time(row, "ended", totals->runs ? 0 : totals->ended_us);
    copy_member(row, answer, "peak_bytes");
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

static bool is_in_hand(const struct listing *listing, struct step_id id)
{
    AUTO_FREE char *path =
        xasprintf("%s/%s/%s", listing->spool_dir, folders[0], step_id_name(id).text);
    return access(path, F_OK) == 0;
}

void listing_make(struct listing *listing)
{
    struct files files = { 0 };
    listing->rows = json_array();
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        list_folder(listing, folders[i], &files);
    if (files.count)
        sort_by_runs(&files);
    for (size_t first = 0, length; first < files.count && !listing->has_more; first += length) {
        const struct file *run = &files.items[first];
        length = length_of_run(&files, first);
        if (run->changed + 1 >= listing->since || is_in_hand(listing, run->id))
            add_run(listing, run, length);
    }
    free(files.items);
}
