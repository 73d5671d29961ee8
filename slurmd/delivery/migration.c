#include "slurmd/delivery/migration.h"

#include "common/file.h"
#include "common/log.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/spool.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

static const size_t MAX_FILE_SIZE = 256 * MIB;

struct revocation {
    uint32_t job, last_restart; /* past any count after an abort */
    int64_t time, expires;
    int owes_epilog;
};

struct receipt {
    double taken_at; /* by the monotonic clock; 0 in an unused slot */
    int64_t credential_time;
    uint64_t run;
    uint32_t job, step, het_component;
    uint16_t has_figures, is_whole_step;
    uint8_t report[320]; /* the start of a struct ranks_done */
    uint8_t room[152];
};

_Static_assert(sizeof(struct receipt) == 512, "a slot of the ring");

static char *in_run_folder(const char *name)
{
    return xasprintf("%s/%s", node.run_dir, name);
}

static char *read_whole(const char *path, size_t *size)
{
    struct err err;
    char *bytes = file_read(AT_FDCWD, path, MAX_FILE_SIZE, size, &err);
    if (!bytes && err.code != ENOENT)
        log_error("cannot take over what drover 0.1.0 stored: %s", err.text);
    return bytes;
}

/* Neither a receipt nor an open job names its run, so the last that has a journal is taken. */
static struct run *last_run_of(uint32_t id, const struct strv *history)
{
    struct local_job *job = &job_get(id)->local;
    struct run_name name = { id };
    struct step_id step;
    for (size_t i = 0; !job->runs && i < history->count; i++)
        if (step_id_parse(history->items[i], &step) && step.job == id)
            name.restart = MAX(name.restart, step.restart);
    return run_last(job) ?: run_get(job, &name);
}

/* It voids the credentials up to its time, so a step with a later one is of a run that goes on. */
static void take_revocation(const struct revocation *revocation, const struct strv *history)
{
    struct job *job = job_get(revocation->job);
    for (const struct step *step = job->steps; step; step = step->next) {
        int64_t signed_at = step->facts.accepted.credential_time;
        if (signed_at > revocation->time ||
            (signed_at == revocation->time && step->id.restart > revocation->last_restart))
            return;
    }
    if (revocation->last_restart <= UINT16_MAX)
        run_get(&job->local, &(struct run_name){ job->id, revocation->last_restart });
    struct run_state *state = &last_run_of(job->id, history)->state;
    state->is_over = true;
    state->ended = revocation->time;
    state->owes_epilog = revocation->owes_epilog;
}

/* A job's last line counts, and each line leaves the job as that one has it. */
static void read_revocations(const struct strv *history)
{
    AUTO_FREE char *path = spool_path("revocations");
    AUTO_FREE char *text = read_whole(path, NULL);
    struct revocation each;
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "%u %" SCNd64 " %u %" SCNd64 " %d", &each.job, &each.time,
                   &each.last_restart, &each.expires, &each.owes_epilog) == 5 &&
            (each.expires > time(NULL) || each.owes_epilog || job_find(each.job)))
            take_revocation(&each, history);
}

/* A job that has had a step here and no termination. It may have run again since its revocation. */
static void read_open_jobs(const struct strv *names, const struct strv *history)
{
    uint64_t id;
    for (size_t i = 0; i < names->count; i++) {
        if (!text_to_number(names->items[i], UINT32_MAX, &id))
            continue;
        struct run *run = last_run_of(id, history);
        if (run->state.is_over)
            run_get(&job_get(id)->local, &(struct run_name){ id, run->state.name.restart + 1 });
    }
}

static void read_receipts(void)
{
    size_t size = 0;
    AUTO_FREE char *path = in_run_folder("receipts");
    AUTO_FREE char *ring = read_whole(path, &size);
    struct receipt receipt;
    for (size_t at = 0; ring && at + sizeof receipt <= size; at += sizeof receipt) {
        memcpy(&receipt, ring + at, sizeof receipt);
        struct job *job = receipt.taken_at ? job_find(receipt.job) : NULL;
        const struct run *run = job ? run_last(&job->local) : NULL;
        if (!run) /* its job ended long ago */
            continue;
        struct step_end end = { receipt.step, receipt.het_component, receipt.credential_time,
                                receipt.has_figures, receipt.is_whole_step };
        memcpy(&end.ranks, receipt.report, sizeof receipt.report);
        if (!job_find_step(job, run->state.name.restart, end.step))
            run_fold(&job->local, &(struct run_entry){ .has_end = true, .state = run->state, end });
    }
}

void migration_read(void)
{
    AUTO_FREE char *receipts = in_run_folder("receipts"), *revocations = spool_path("revocations");
    if (file_is_missing(receipts) && file_is_missing(revocations))
        return;
    AUTO_FREE char *open_jobs = in_run_folder("open_jobs"), *journals = spool_path("history");
    AUTO_STRV struct strv open = { 0 }, history = { 0 };
    struct err ignored; /* after a reboot there are no open jobs */
    folder_list(open_jobs, &open, &ignored);
    folder_list(journals, &history, &ignored);
    read_revocations(&history);
    read_open_jobs(&open, &history);
    read_receipts();
    log_info("took over the revocations, receipts and open jobs of drover 0.1.0");
}

void migration_finish(void)
{
    AUTO_FREE char *receipts = in_run_folder("receipts"), *revocations = spool_path("revocations");
    AUTO_FREE char *open_jobs = in_run_folder("open_jobs");
    AUTO_CLOSEDIR DIR *dir = opendir(open_jobs);
    unlink(revocations);
    unlink(receipts);
    for (struct dirent *entry; dir && (entry = readdir(dir));)
        unlinkat(dirfd(dir), entry->d_name, 0);
    rmdir(open_jobs);
}
