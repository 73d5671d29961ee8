#include "slurmd/diag/events.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/client.h"
#include "slurmd/diag/oom_program.h"
#include "slurmd/jobs/spool.h"

#include <fcntl.h>
#include <string.h>

/* Events that come this close together share one trip to the disk. */
static const double COPY_DELAY = 0.25;

static struct event_file kept;
static char *spool_file;
static uint64_t copied; /* the spool has the events up to this number */
static ev_timer copy_timer;
static bool copy_failed;

struct copy {
    struct work_item item;
    uint64_t next_seq;
    int error;
    bool has_all, needs_all;
    size_t count;
    struct event_place places[];
};

const struct event_file *events_kept(void)
{
    return &kept;
}

static int open_file(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static void copy_to_spool(struct work_item *item)
{
    struct copy *copy = CONTAINER_OF(item, struct copy, item);
    AUTO_CLOSE int fd = open_file(spool_file);
    copy->needs_all = !copy->has_all && fd >= 0 && lseek(fd, 0, SEEK_END) == 0; /* it was wiped */
    if (fd < 0 || event_file_copy(kept.fd, fd, copy->places, copy->count, copy->next_seq) < 0)
        copy->error = errno;
}

static void copy_soon(void)
{
    if (!ev_is_active(&copy_timer))
        timer_set(&copy_timer, COPY_DELAY);
}

static void on_copied(struct work_item *item)
{
    AUTO_FREE struct copy *copy = CONTAINER_OF(item, struct copy, item);
    if (copy->error && !copy_failed)
        log_error("events will not outlast a reboot: write %s: %s", spool_file,
                  strerror(copy->error));
    copy_failed = copy->error;
    if (!copy_failed)
        copied = copy->needs_all ? 0 : copy->next_seq - 1;
    if (copy->needs_all || copy->next_seq < kept.next_seq)
        copy_soon();
}

static void begin_copy(void)
{
    size_t first = event_file_place_after(&kept, copied), count = kept.count - first;
    struct copy *copy = xmalloc(sizeof *copy + count * sizeof *copy->places);
    *copy = (struct copy){ .next_seq = kept.next_seq, .has_all = !first, .count = count };
    memcpy(copy->places, kept.places + first, count * sizeof *copy->places);
    worker_run(WORKER_EVENTS, &copy->item, copy_to_spool, on_copied);
}

static void on_copy_due(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    if (worker_status(WORKER_EVENTS).waiting == 0) /* otherwise on_copied comes back to it */
        begin_copy();
}

/* The numbers skipped must be on disk before any later one is used, in case of another reboot. */
static int restore_from_spool(void)
{
    AUTO_CLOSE int fd = open_file(spool_file);
    if (ftruncate(kept.fd, 0) < 0 || event_file_salvage(&kept, fd) < 0)
        return -1;
    if (fd >= 0 && event_file_copy(kept.fd, fd, NULL, 0, kept.next_seq) == 0 && fdatasync(fd) == 0)
        copied = kept.next_seq - 1;
    return 0;
}

int events_open(struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/events", node.run_dir);
    spool_file = spool_path("events");
    ev_init(&copy_timer, on_copy_due);
    if ((kept.fd = open_file(path)) < 0 || (!event_file_load(&kept) && restore_from_spool() < 0))
        return err_set(err, errno, "write %s", path);
    return 0;
}

void events_flush(void)
{
    begin_copy();
    worker_flush(WORKER_EVENTS);
}

void events_publish(struct event *event)
{
    if (event_file_add(&kept, event) < 0)
        log_error("the next event is only in this log: %m");
    event_log(event);
    client_wake_streams();
    copy_soon();
    if (event->type == EVENT_OOM_KILL)
        oom_program_run(event);
}
