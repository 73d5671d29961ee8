#include "slurmd/bcast/bcast.h"

#include "common/env.h"
#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job_namespace.h"
#include "slurmd/scripts/spawn.h"
#include "stepd/shared/bcast_link.h"
#include "stepd/shared/hook_link.h"

#include <string.h>
#include <utlist.h>

/* For each user. The bytes are those of blocks on their way to a file, in all their copies. */
static const size_t MAX_BROADCASTS = 256;
static const uint64_t MAX_BYTES = GIB;

static struct broadcast {
    uint32_t uid, job, step;
    struct buf covered, signature; /* of the credential */
    char *file;                    /* as its sender named it, or NULL */
    char *libraries;               /* their folder, or NULL */

    char *path; /* of the latest block, with its number and outcome */
    uint32_t block_number;
    int rc;
    struct request *request, *repeat; /* that wait for the outcome */

    ev_io hook; /* active while a file is open */
    ev_timer idle;
    struct broadcast *prev, *next;
} * broadcasts;

static bool holds(const struct buf *buf, struct bytes bytes)
{
    return buf->size == bytes.size && memcmp(buf->data, bytes.data, bytes.size) == 0;
}

/* All tokens of a job from one second are equal, so the file tells their broadcasts apart. */
static const char *file_of(const struct msg_file_bcast *msg)
{
    if (!msg->cred.signature.is_token)
        return NULL;
    return msg->flags & BCAST_LIBRARY ? msg->executable : msg->path;
}

static struct broadcast *find(const struct bcast_cred *cred, const char *file)
{
    for (struct broadcast *each = broadcasts; each; each = each->next)
        if (holds(&each->signature, cred->signature.value) &&
            holds(&each->covered, cred->signature.covered) &&
            (!file || strcmp(each->file ?: "", file) == 0))
            return each;
    return NULL;
}

bool bcast_is_known(const struct bcast_cred *cred)
{
    return find(cred, NULL);
}

static void answer(struct broadcast *broadcast, int rc)
{
    broadcast->rc = rc;
    if (broadcast->request)
        request_reply_rc(TAKE(broadcast->request), rc);
    if (broadcast->repeat)
        request_reply_rc(TAKE(broadcast->repeat), rc);
}

static void forget(struct broadcast *broadcast, int rc)
{
    answer(broadcast, rc);
    io_close(&broadcast->hook);
    ev_timer_stop(main_loop(), &broadcast->idle);
    DL_DELETE(broadcasts, broadcast);
    buf_clear(&broadcast->covered);
    buf_clear(&broadcast->signature);
    free(broadcast->file);
    free(broadcast->libraries);
    free(broadcast->path);
    free(broadcast);
}

static void on_idle(UNUSED struct ev_loop *loop, ev_timer *idle, UNUSED int events)
{
    struct broadcast *broadcast = CONTAINER_OF(idle, struct broadcast, idle);
    if (ev_is_active(&broadcast->hook))
        log_sparingly(LEVEL_WARNING, "job %u: the broadcast of %s has stalled", broadcast->job,
                      broadcast->path);
    forget(broadcast, ETIMEDOUT);
}

static void on_hook(UNUSED struct ev_loop *loop, ev_io *hook, UNUSED int events)
{
    struct broadcast *broadcast = CONTAINER_OF(hook, struct broadcast, hook);
    struct err err;
    int error = hook_read_answer(hook->fd, EIO, &err) < 0 ? err.code : 0;
    const struct msg_file_bcast *msg = broadcast->request ? broadcast->request->body : NULL;
    if (!msg || error || msg->flags & BCAST_LAST_BLOCK)
        io_close(&broadcast->hook);
    if (!msg)
        return;
    if (error)
        log_sparingly(LEVEL_ERROR, "job %u: a broadcast failed: %s", broadcast->job, err.text);
    else if (msg->flags & BCAST_EXECUTABLE && !broadcast->libraries)
        broadcast->libraries = xasprintf("%s" BCAST_LIBRARY_SUFFIX, broadcast->path);
    answer(broadcast, error);
}

/* NULL if the user has too many under way. Those that are over make room, the oldest first. */
static struct broadcast *remember(const struct bcast_cred *cred, const char *file)
{
    struct broadcast *spare = NULL;
    size_t count = 0;
    for (struct broadcast *each = broadcasts; each; each = each->next) {
        count += each->uid == cred->uid;
        if (!spare && each->uid == cred->uid && !ev_is_active(&each->hook))
            spare = each;
    }
    if (count >= MAX_BROADCASTS && !spare)
        return NULL;
    if (count >= MAX_BROADCASTS)
        forget(spare, RC_OK);

    struct broadcast *broadcast = NEW(struct broadcast);
    *broadcast = (struct broadcast){ cred->uid, cred->job, cred->step };
    broadcast->file = file ? xasprintf("%.*s", PATH_MAX, file) : NULL;
    buf_append(&broadcast->covered, cred->signature.covered.data, cred->signature.covered.size);
    buf_append(&broadcast->signature, cred->signature.value.data, cred->signature.value.size);
    ev_init(&broadcast->idle, on_idle);
    DL_APPEND(broadcasts, broadcast);
    return broadcast;
}

static uint64_t bytes_of(const struct request *request)
{
    if (!request)
        return 0;
    const struct msg_file_bcast *msg = request->body;
    return 2 * request->received.size + (msg->compression ? msg->plain_size : 0);
}

static int check_room(const struct request *request, struct err *err)
{
    uint64_t bytes = bytes_of(request);
    for (const struct broadcast *each = broadcasts; each; each = each->next)
        if (each->uid == request->uid)
            bytes += bytes_of(each->request) + bytes_of(each->repeat);
    if (bytes <= MAX_BYTES)
        return 0;
    return err_set(err, ENOBUFS, "its blocks would take more than %s", text_size(MAX_BYTES).text);
}

static char *target_path(const struct broadcast *broadcast, const struct msg_file_bcast *msg,
                         struct err *err)
{
    const char *name = msg->path ?: "";
    if (strlen(name) >= PATH_MAX)
        err_fill(err, ENAMETOOLONG, "the target");
    else if (msg->flags & BCAST_LIBRARY && !broadcast->libraries)
        err_fill(err, ENOENT, "the program of the library %s", name);
    else if (msg->flags & BCAST_LIBRARY)
        return xasprintf("%s/%s", broadcast->libraries, name);
    else if (*name != '/')
        err_fill(err, EINVAL, "the target '%s' is not absolute", name);
    else if (name[strlen(name) - 1] == '/')
        return bcast_path_in(name, broadcast->job, broadcast->step);
    else
        return xstrdup(name);
    return NULL;
}

static int start_hook(struct broadcast *broadcast, const struct bcast_cred *cred, const char *path,
                      struct err *err)
{
    AUTO_FREE char *pin = job_namespace_pin(cred->job, NULL);
    AUTO_FREE char *user =
        hook_identity(cred->uid, cred->gid, cred->gids.items, cred->gids.count, pin);
    int fd = spawn_stepd((const char *[]){ "--hook", "bcast", user, path, NULL }, err);
    if (fd < 0)
        return -1;
    ev_io_init(&broadcast->hook, on_hook, fd, EV_READ);
    ev_io_start(main_loop(), &broadcast->hook);
    return 0;
}

static int send_block(int hook, const struct msg_file_bcast *msg, struct err *err)
{
    struct bcast_block block = {
        .offset = msg->offset,
        .size = msg->block.size,
        .plain_size = msg->compression ? msg->plain_size : msg->block.size,
        .first = msg->block_number == 1,
        .last = msg->flags & BCAST_LAST_BLOCK,
        .compressed = msg->compression,
        .force = msg->flags & BCAST_FORCE,
        .has_libraries = msg->flags & BCAST_EXECUTABLE,
        .mode = msg->mode,
        .accessed = msg->accessed,
        .modified = msg->modified,
    };
    return hook_pass(hook, &block, sizeof block, msg->block, err);
}

/*
 * A sender that misses the reply to REQUEST_FILE_BCAST sends the same block again. It gets the
 * first copy's result, and the block is not written twice.
 */
static int answer_again(struct broadcast *broadcast, struct request *request, struct err *err)
{
    if (broadcast->repeat)
        return err_set(err, EBUSY, "a block came three times");
    broadcast->repeat = request;
    if (!broadcast->request)
        answer(broadcast, broadcast->rc);
    return 0;
}

static int take_block(struct broadcast *broadcast, struct request *request, struct err *err)
{
    const struct msg_file_bcast *msg = request->body;
    if (msg->compression != BCAST_PLAIN && msg->compression != BCAST_LZ4)
        return err_set(err, ENOTSUP, "compression of type %u", msg->compression);
    AUTO_FREE char *path = target_path(broadcast, msg, err);
    if (!path || check_room(request, err) < 0)
        return -1;

    bool same_file = broadcast->path && strcmp(broadcast->path, path) == 0;
    bool is_open = ev_is_active(&broadcast->hook);
    bool may_be_new = !is_open && msg->block_number == 1 && msg->cred.signature.is_token;
    if (same_file && msg->block_number == broadcast->block_number && !may_be_new)
        return answer_again(broadcast, request, err);
    bool is_next = same_file && msg->block_number == broadcast->block_number + 1;
    if (is_open && (broadcast->request || !is_next))
        return err_set(err, EBUSY, "block %u of %s is out of turn", msg->block_number, path);
    if ((!is_open && start_hook(broadcast, &msg->cred, path, err) < 0) ||
        send_block(broadcast->hook.fd, msg, err) < 0) {
        io_close(&broadcast->hook);
        return -1;
    }
    if (msg->block_number == 1)
        log_sparingly(LEVEL_INFO, "job %u: user %u broadcasts %s", broadcast->job, broadcast->uid,
                      path);
    free(broadcast->path);
    broadcast->path = TAKE(path);
    broadcast->block_number = msg->block_number;
    broadcast->request = request;
    return 0;
}

void bcast_store(struct request *request)
{
    const struct msg_file_bcast *msg = request->body;
    const char *file = file_of(msg);
    struct broadcast *broadcast = find(&msg->cred, file) ?: remember(&msg->cred, file);
    if (!broadcast) {
        request_refuse(request, EAGAIN, "user %u has %zu broadcasts under way", request->uid,
                       MAX_BROADCASTS);
        return;
    }
    struct err err = { 0 };
    timer_set(&broadcast->idle, BCAST_IDLE_SECONDS);
    if (take_block(broadcast, request, &err) < 0)
        request_refuse(request, err.code, "user %u: %s", request->uid, err.text);
}

char *bcast_path_in(const char *folder, uint32_t job, uint32_t step)
{
    return xasprintf("%sslurm_bcast_%u.%u_%s", folder, job, step, node.name);
}

void bcast_add_libraries(uint32_t job, uint32_t step, struct strv *env)
{
    for (const struct broadcast *each = broadcasts; each; each = each->next) {
        if (each->job != job || each->step != step || !each->libraries)
            continue;
        AUTO_FREE char *old = xstrdup(env_get(env, "LD_LIBRARY_PATH") ?: "");
        env_set(env, "LD_LIBRARY_PATH", "%s%s%s", each->libraries, *old ? ":" : "", old);
    }
}

void bcast_forget_job(uint32_t job)
{
    for (struct broadcast *each = broadcasts, *next; each; each = next) {
        next = each->next;
        if (each->job == job)
            forget(each, RC_CREDENTIAL_REVOKED);
    }
}
