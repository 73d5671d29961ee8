#include "slurmd/jobs/history.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/spool.h"
#include "stepd/shared/journal.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>

static const double LONGEST_INTERVAL = 3600;
static const uint64_t USUAL_JOURNAL_BYTES = 4 * KIB;

struct old_file {
    int64_t changed_ns;
    uint64_t bytes;
    uint64_t depth; /* the bytes of this file and of its owner's newer ones */
    uid_t owner;
    char *path;
};

/* One at a time, so the worker has this to itself while `running`. */
static struct pruning {
    struct work_item item;
    bool running;
    char *history, *journals;
    uint64_t max_age, max_bytes;
    struct old_file *files;
    size_t count;
    uint64_t bytes;
} pruning;

static uint64_t bytes_added;
static ev_timer interval;

/* Those that are too old go at once. */
static void list_files(const char *folder, const char *pattern)
{
    AUTO_CLOSEDIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        struct stat file;
        if (fnmatch(pattern, entry->d_name, 0) != 0 ||
            fstatat(dirfd(dir), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(file.st_mode))
            continue;
        if ((uint64_t)MAX(time(NULL) - file.st_mtime, 0) > pruning.max_age) {
            unlinkat(dirfd(dir), entry->d_name, 0);
            continue;
        }
        uint64_t bytes = MAX(file.st_blocks * 512, file.st_size);
        pruning.bytes += bytes;
        pruning.files = xreallocarray(pruning.files, pruning.count + 1, sizeof *pruning.files);
        pruning.files[pruning.count++] =
            (struct old_file){ file.st_mtim.tv_sec * INT64_C(1000000000) + file.st_mtim.tv_nsec,
                               bytes, .path = xasprintf("%s/%s", folder, entry->d_name) };
    }
}

static int newest_first(const struct old_file *a, const struct old_file *b)
{
    return (a->changed_ns < b->changed_ns) - (a->changed_ns > b->changed_ns);
}

static int by_owner(const void *left, const void *right)
{
    const struct old_file *a = left, *b = right;
    return (a->owner > b->owner) - (a->owner < b->owner) ?: newest_first(a, b);
}

static int by_depth(const void *left, const void *right)
{
    const struct old_file *a = left, *b = right;
    return (a->depth > b->depth) - (a->depth < b->depth) ?: newest_first(a, b);
}

/* Whoever has most loses their oldest. A file that names no owner counts as root's. */
static void make_room(struct old_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct accepted accepted;
        if (journal_read_acceptance(AT_FDCWD, files[i].path, &accepted))
            files[i].owner = accepted.uid;
    }
    qsort(files, count, sizeof *files, by_owner);
    for (size_t i = 0; i < count; i++)
        files[i].depth =
            files[i].bytes + (i && files[i - 1].owner == files[i].owner ? files[i - 1].depth : 0);
    qsort(files, count, sizeof *files, by_depth);
    while (count-- && pruning.bytes > pruning.max_bytes) {
        unlink(files[count].path);
        pruning.bytes -= files[count].bytes;
    }
}

static void prune(UNUSED struct work_item *item)
{
    list_files(pruning.history, "*");
    list_files(pruning.journals, "*.corrupt");
    if (pruning.bytes > pruning.max_bytes)
        make_room(pruning.files, pruning.count);
    for (size_t i = 0; i < pruning.count; i++)
        free(pruning.files[i].path);
}

static void on_pruned(UNUSED struct work_item *item)
{
    free(pruning.files);
    free(pruning.history);
    free(pruning.journals);
    pruning = (struct pruning){ 0 };
    timer_set(&interval, MIN(LONGEST_INTERVAL, 1 + (double)node.conf->journal_max_age / 4));
}

static void begin_pruning(void)
{
    if (pruning.running)
        return;
    bytes_added = 0;
    pruning = (struct pruning){ .running = true,
                                .history = spool_path("history"),
                                .journals = spool_path("journal"),
                                .max_age = node.conf->journal_max_age,
                                .max_bytes = node.conf->journal_max_bytes };
    worker_run(WORKER_REMOVAL, &pruning.item, prune, on_pruned);
}

static void on_interval(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    begin_pruning();
}

void history_start(void)
{
    ev_init(&interval, on_interval);
    begin_pruning();
}

/* A scan costs as much as the history is long, so it comes after each sixteenth of the room. */
void history_grew(void)
{
    bytes_added += USUAL_JOURNAL_BYTES;
    if (bytes_added > node.conf->journal_max_bytes / 16)
        begin_pruning();
}
