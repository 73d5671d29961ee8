#include "slurmd/controller/tres.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/worker.h"
#include "proto/msg.h"
#include "slurmd/conf/node.h"

/*
 * The file is the reply's body. A released format, so the dialect stays
 * (docs/maintainer/formats.md).
 */
static const enum dialect STORED_DIALECT = V22_05;
static const size_t MAX_FILE_SIZE = 16 * MIB;

static struct msg_registration_reply *known;

static char *file_path(void)
{
    return xasprintf("%s/tres", node.spool_dir);
}

struct writing {
    struct work_item item;
    char *path;
    struct buf body;
    struct err err;
    int status;
};

static void write_out(struct work_item *item)
{
    struct writing *writing = CONTAINER_OF(item, struct writing, item);
    AUTO_CLOSE int fd =
        open(writing->path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, writing->body.data, writing->body.size) < 0)
        writing->status = err_set(&writing->err, errno, "write %s", writing->path);
}

static void on_written(struct work_item *item)
{
    AUTO_FREE struct writing *writing = CONTAINER_OF(item, struct writing, item);
    if (writing->status < 0)
        log_warning("a result that outlives this daemon may lose its usage: %s", writing->err.text);
    buf_clear(&writing->body);
    free(writing->path);
}

void tres_learn(struct msg_registration_reply *reply)
{
    bool is_news = reply->tres.count != tres_known()->count;
    for (uint32_t i = 0; !is_news && i < reply->tres.count; i++)
        is_news = reply->tres.items[i].id != tres_known()->items[i].id;
    arena_free(known);
    known = reply;
    if (!is_news)
        return;
    struct writing *writing = NEW(struct writing);
    writing->path = file_path();
    msg_encode(MSG_REGISTRATION_REPLY, STORED_DIALECT, known, &writing->body, &writing->err);
    worker_run(WORKER_SPOOL, &writing->item, write_out, on_written);
}

void tres_load(void)
{
    struct err err;
    size_t size;
    AUTO_FREE char *path = file_path();
    AUTO_FREE char *body = file_read(AT_FDCWD, path, MAX_FILE_SIZE, &size, &err);
    if (body)
        known = msg_decode(MSG_REGISTRATION_REPLY, STORED_DIALECT,
                           (struct bytes){ (const uint8_t *)body, size }, &err);
    if (!known && err.code != ENOENT)
        log_warning("%s is passed over, so waiting results lose their usage: %s", path, err.text);
}

const struct tres_list *tres_known(void)
{
    static const struct tres_list none;
    return known ? &known->tres : &none;
}
