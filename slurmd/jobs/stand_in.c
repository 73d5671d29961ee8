#include "slurmd/jobs/stand_in.h"

#include "common/crashpoint.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/quota.h"
#include "common/unix_socket.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "slurmd/scripts/spawn.h"

#include <poll.h>
#include <string.h>
#include <utlist.h>

static const double RESTART_PAUSE = 0.5, RELIEF_TIMEOUT = 3;

static struct fd_store *stores;

static void start(struct ev_loop *loop, ev_timer *timer, int events);
static ev_timer restart = { .cb = start };

static void on_message(struct channel *channel, struct control_message *message)
{
    struct step_id id;
    if (message->kind == CONTROL_PING)
        channel_send(channel, CONTROL(CONTROL_PONG));
    if (message->kind != CONTROL_RECORDS || message->size < sizeof id)
        return;
    memcpy(&id, message->bytes, sizeof id);
    struct step *step = step_find(id);
    struct record_cursor cursor = { (const uint8_t *)message->bytes + sizeof id,
                                    message->size - sizeof id };
    struct record record;
    if (step && records_next(&cursor, &record))
        step_record(step, &record);
}

static void on_death(UNUSED struct channel *channel)
{
    log_sparingly(LEVEL_WARNING, "the daemon's stand-in has died");
    timer_set(&restart, RESTART_PAUSE);
}

static struct channel stand_in = { on_message, on_death };

char *stand_in_socket_path(void)
{
    return xasprintf("%s/stand-in", node.run_dir);
}

static void send_about(const struct fd_store *store, enum control_kind kind, uint32_t slot, int fd)
{
    channel_send(&stand_in,
                 &(struct control_message){ kind, slot, &store->id, sizeof store->id, fd });
}

static void start(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    if (!stores)
        return;
    struct err err;
    AUTO_FREE char *life = xasprintf("%u", node.conf->auth_ttl);
    AUTO_FREE char *timeout = xasprintf("%u", node.conf->slurmd_timeout);
    const char *policy = node.conf->node_oom_policy == NODE_OOM_REQUEUE ? "requeue" : "report";
    bool has_tokens = node.conf->auth_type == AUTH_TYPE_SLURM;
    const char *arguments[] = { "--stand-in",
                                node.run_dir,
                                node.spool_dir,
                                node.name,
                                policy,
                                life,
                                timeout,
                                has_tokens ? "slurm" : "munge",
                                has_tokens ? node.conf->path : node.conf->munge_socket,
                                NULL };
    AUTO_FREE char *path = stand_in_socket_path();
    int connection = spawn_program("drover-slurmd", arguments, &err);
    if (connection < 0) {
        log_sparingly(LEVEL_ERROR, "the daemon has no stand-in: %s", err.text);
        timer_set(&restart, RESTART_PAUSE);
        return;
    }
    channel_open(&stand_in, connection);
    for (const struct fd_store *store = stores; store; store = store->next) {
        send_about(store, CONTROL_HOLD, 0, -1);
        fd_store_hand_over(store, &stand_in);
    }
    /* Made here, so that the next daemon finds this stand-in however slow it is to start. */
    AUTO_CLOSE int listener = unix_listen(path, SOCK_SEQPACKET, 0600, &err);
    if (listener < 0)
        log_sparingly(LEVEL_ERROR, "the stand-in: %s", err.text);
    else
        channel_send(&stand_in,
                     &(struct control_message){ CONTROL_BEGIN, unix_inode(path), .fd = listener });
}

void stand_in_add_step(struct fd_store *store)
{
    if (store->prev)
        return;
    DL_APPEND(stores, store);
    if (channel_is_open(&stand_in))
        send_about(store, CONTROL_HOLD, 0, -1);
    else if (!ev_is_active(&restart))
        start(NULL, NULL, 0);
}

void stand_in_drop_step(struct fd_store *store)
{
    if (!store->prev)
        return;
    DL_DELETE(stores, store);
    store->prev = NULL;
    send_about(store, CONTROL_RELEASE, EVERY_SLOT, -1);
}

void stand_in_pass_on(struct fd_store *store, const struct control_message *message)
{
    if (!store->prev || (message->kind != CONTROL_HOLD && message->kind != CONTROL_RELEASE))
        return;
    crash_point("before_pass_on", NULL);
    send_about(store, message->kind, message->number, message->fd);
}

/* What the last stand-in has sent, until the steps are back. */
static struct handed_fd {
    struct step_id id;
    struct control_message message;
    struct handed_fd *prev, *next;
} * handed;

static bool is_relieved;

static void take_over(UNUSED struct channel *channel, struct control_message *message)
{
    is_relieved |= message->kind == CONTROL_BEGIN;
    if (message->kind != CONTROL_HOLD || message->size != sizeof(struct step_id))
        return;
    struct handed_fd *one = NEW(struct handed_fd);
    memcpy(&one->id, message->bytes, sizeof one->id);
    one->message =
        (struct control_message){ CONTROL_HOLD, message->number, .fd = take_fd(&message->fd) };
    DL_APPEND(handed, one);
}

static void on_gone(UNUSED struct channel *channel)
{
    is_relieved = true;
}

static struct channel last = { take_over, on_gone };

void stand_in_relieve(void)
{
    struct err none;
    AUTO_FREE char *path = stand_in_socket_path();
    int connection = unix_connect(path, SOCK_SEQPACKET, &none);
    if (connection < 0)
        return;
    channel_open(&last, connection);
    for (double end = monotonic_seconds() + RELIEF_TIMEOUT;
         !is_relieved && monotonic_seconds() < end;) {
        poll(&(struct pollfd){ connection, POLLIN }, 1, 100);
        channel_receive(&last);
    }
}

void stand_in_dismiss(void)
{
    struct handed_fd *one, *next;
    DL_FOREACH_SAFE(handed, one, next) {
        struct step *step = step_find(one->id);
        if (step && !step->facts.reached[MILESTONE_STREAM_CLOSED]) {
            fd_store_take_message(&step->fd_store, &one->message);
            if (!step->fd_store.prev)
                DL_APPEND(stores, &step->fd_store);
        }
        close_fd(&one->message.fd);
        free(one);
    }
    handed = NULL;
    start(NULL, NULL, 0);
    if (!channel_is_open(&last))
        return;
    crash_point("before_dismissal", NULL);
    channel_send(&last, CONTROL(CONTROL_RELEASE, EVERY_SLOT));
    crash_point("after_dismissal", NULL);
    channel_close(&last);
}
