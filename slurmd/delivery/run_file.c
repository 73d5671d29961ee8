#include "slurmd/delivery/run_file.h"

#include "common/file.h"
#include "common/log.h"
#include "common/worker.h"
#include "proto/buf.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/spool.h"

#include <string.h>
#include <zlib.h>

_Static_assert(sizeof(struct run_entry) == 1024, "a kill cannot tear a write within one page");

static const char HEADER[sizeof(struct run_entry)] = "drover runs 1\n";
static const size_t MAX_FILE_SIZE = 256 * MIB;
enum {
    ENTRIES_BETWEEN_REWRITES = 1024
};

struct writing {
    struct work_item item;
    char *path;
    struct buf bytes;
    bool replaces;
    int status;
    struct err err;
};

static size_t entries_until_rewrite; /* 0 at the start, and after a failure */
static bool is_failing;

static uint32_t checksum_of(const struct run_entry *entry)
{
    size_t skip = sizeof entry->checksum;
    return crc32_z(0, (const uint8_t *)entry + skip, sizeof *entry - skip);
}

static void add(struct buf *bytes, struct run_entry entry)
{
    entry.checksum = checksum_of(&entry);
    buf_append(bytes, &entry, sizeof entry);
}

static void add_run(struct buf *bytes, const struct run *run)
{
    add(bytes, (struct run_entry){ .state = run->state });
    for (const struct report *report = run->reports; report; report = report->next)
        if (report->kind == REPORT_STEP_END && report->delivery)
            add(bytes, (struct run_entry){ .has_end = true, .state = run->state, report->end });
}

static void add_everything(struct buf *bytes)
{
    buf_append(bytes, HEADER, sizeof HEADER);
    for (const struct local_job *job = driver.jobs; job; job = job->next)
        for (const struct run *run = job->runs; run; run = run->next)
            if (!run->is_replaced)
                add_run(bytes, run);
    entries_until_rewrite = ENTRIES_BETWEEN_REWRITES + bytes->size / sizeof HEADER;
}

static int write_out(const struct writing *writing, struct err *err)
{
    if (writing->replaces)
        return file_replace(writing->path, writing->bytes.data, writing->bytes.size, err);
    AUTO_CLOSE int fd = open(writing->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || write_all(fd, writing->bytes.data, writing->bytes.size) < 0)
        return err_set(err, errno, "write %s", writing->path);
    return 0;
}

static void work(struct work_item *item)
{
    struct writing *writing = CONTAINER_OF(item, struct writing, item);
    writing->status = write_out(writing, &writing->err);
    item->can_wait = writing->status == 0;
}

static void on_written(struct work_item *item)
{
    AUTO_FREE struct writing *writing = CONTAINER_OF(item, struct writing, item);
    if (writing->status < 0 && !is_failing)
        log_error("the node's runs are kept only in memory: %s", writing->err.text);
    is_failing = writing->status < 0;
    if (is_failing)
        entries_until_rewrite = 0;
    buf_clear(&writing->bytes);
    free(writing->path);
}

void run_file_append(const struct run_entry *entry)
{
    struct writing *writing = NEW(struct writing);
    *writing = (struct writing){ .path = spool_path("runs"), .replaces = !entries_until_rewrite };
    if (writing->replaces)
        add_everything(&writing->bytes);
    add(&writing->bytes, *entry);
    entries_until_rewrite--;
    worker_run(WORKER_SPOOL, &writing->item, work, on_written);
}

int run_file_rewrite(struct err *err)
{
    AUTO_FREE char *path = spool_path("runs");
    struct writing writing = { .path = path, .replaces = true };
    add_everything(&writing.bytes);
    int status = write_out(&writing, err);
    if (status < 0)
        entries_until_rewrite = 0;
    buf_clear(&writing.bytes);
    return status;
}

/* Without the file, the journals and the controller still say enough for every promise. */
void run_file_load(void)
{
    struct err err;
    size_t size = 0, damaged = 0;
    AUTO_FREE char *path = spool_path("runs");
    AUTO_FREE char *bytes = file_read(AT_FDCWD, path, MAX_FILE_SIZE, &size, &err);
    if (!bytes && err.code != ENOENT)
        log_error("ended runs are forgotten: %s", err.text);
    if (bytes && (size < sizeof HEADER || memcmp(bytes, HEADER, sizeof HEADER) != 0)) {
        log_error("ended runs are forgotten: %s is damaged", path);
        return;
    }
    struct run_entry entry;
    for (size_t at = sizeof HEADER; bytes && at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, bytes + at, sizeof entry);
        if (entry.checksum == checksum_of(&entry))
            run_fold(&job_get(entry.state.name.job)->local, &entry);
        else
            damaged++;
    }
    if (damaged)
        log_error("%zu entries of %s are damaged, and are passed over", damaged, path);
}
