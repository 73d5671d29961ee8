#include "slurmd/stand_in/process.h"

#include "common/acceptor.h"
#include "common/alloc.h"
#include "common/loop.h"
#include "common/process.h"
#include "common/quota.h"
#include "common/unix_socket.h"
#include "slurmd/conf/key_file.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/stand_in.h"
#include "slurmd/stand_in/streams.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

static const double TICK = 0.2, SHORT_TICK = 0.01;
/* srun takes a task that it never hears of for a success, once the controller gives the node up. */
static const double PING_AFTER = 4, PONG_TIMEOUT = 2;

static void on_connection(struct acceptor *acceptor);
static struct acceptor listener = { on_connection };
static uint32_t own_inode;

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events);
static ev_timer tick = { .cb = on_tick }; /* not while it only holds for a daemon */

static void on_silence(struct ev_loop *loop, ev_timer *timer, int events);
static ev_timer silence = { .cb = on_silence };
static bool awaits_pong;
static double heard_at;

/* Only when it must speak, since keys rotate. Without any, the sack socket signs. */
static void read_keys(void)
{
    struct err err;
    if (node.conf->auth_type != AUTH_TYPE_SLURM)
        return;
    token_keys_release(node.keys);
    if (!(node.keys = key_file_read(node.conf->path, &err)))
        log_sparingly(LEVEL_ERROR, "%s", err.text);
}

/* The controller may set the node down after a third of SlurmdTimeout without it. */
static void give_up_on_launches_if_due(void)
{
    uint32_t timeout = node.conf->slurmd_timeout;
    if (timeout && monotonic_seconds() > heard_at + timeout / 3.0)
        streams_fail_launches();
}

static void on_message(UNUSED struct channel *channel, struct control_message *message)
{
    if (awaits_pong)
        streams_leave_to_daemon();
    awaits_pong = false;
    heard_at = monotonic_seconds();
    timer_set(&silence, PING_AFTER);
    if (message->kind == CONTROL_RELEASE && !message->size)
        _exit(EXIT_SUCCESS);
    if (message->kind == CONTROL_BEGIN && message->fd >= 0) {
        own_inode = message->number;
        acceptor_start(&listener, take_fd(&message->fd));
    }
    streams_take_message(message);
}

static void on_hang_up(UNUSED struct channel *channel)
{
    ev_timer_stop(main_loop(), &silence);
    read_keys();
    if (awaits_pong) /* at once: the next daemon must find what the last one never read */
        streams_act();
    else
        heard_at = monotonic_seconds();
    awaits_pong = false;
    timer_set(&tick, streams_are_empty() ? 0 : TICK);
}

static struct channel daemon_link = { on_message, on_hang_up };

static void on_silence(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    if (streams_are_empty())
        return;
    if (awaits_pong) {
        read_keys();
        streams_act_beside(&daemon_link);
        give_up_on_launches_if_due();
    } else {
        channel_send(&daemon_link, CONTROL(CONTROL_PING));
    }
    timer_set(&silence, awaits_pong ? TICK : PONG_TIMEOUT);
    awaits_pong = true;
}

static bool is_daemon_starting(void)
{
    AUTO_FREE char *lock = xasprintf("%s/lock", node.run_dir);
    AUTO_CLOSE int holder = process_open_lock_holder(lock);
    return holder >= 0;
}

/* Once its socket is removed or is another's, no daemon comes for the streams, so it lets go. */
static void on_tick(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    if (channel_is_open(&daemon_link)) {
        if (streams_stop_acting())
            channel_send(&daemon_link, CONTROL(CONTROL_BEGIN));
        else
            timer_set(&tick, SHORT_TICK);
        return;
    }
    AUTO_FREE char *socket = stand_in_socket_path();
    if (!own_inode || !unix_has_name(own_inode, socket))
        _exit(EXIT_SUCCESS);
    if (is_daemon_starting()) {
        streams_stop_acting();
    } else {
        streams_act();
        give_up_on_launches_if_due();
    }
    if (streams_are_empty())
        _exit(EXIT_SUCCESS);
    timer_set(&tick, TICK);
}

/* The socket's folder is root's alone, so whoever connects is a new daemon. */
static void on_connection(struct acceptor *acceptor)
{
    int connection = acceptor_take(acceptor, NULL);
    if (connection < 0)
        return;
    channel_receive(&daemon_link);
    channel_open(&daemon_link, connection);
    streams_hand_over(&daemon_link);
    ev_invoke(main_loop(), &tick, EV_TIMER);
}

int stand_in_main(int argc, char **argv)
{
    static struct conf conf = {
        .message_timeout = 10, .tcp_timeout = 2, .ipv4 = true, .ipv6 = true
    };
    if (argc < 7) {
        fputs("drover-slurmd starts its stand-in; it is not run by hand.\n", stderr);
        return EXIT_FAILURE;
    }
    conf.node_oom_policy = strcmp(argv[3], "requeue") == 0 ? NODE_OOM_REQUEUE : NODE_OOM_REPORT;
    conf.auth_ttl = strtoul(argv[4], NULL, 10);
    conf.slurmd_timeout = strtoul(argv[5], NULL, 10);
    if (strcmp(argv[6], "slurm") == 0) {
        conf.auth_type = AUTH_TYPE_SLURM;
        conf.path = argv[7];
    } else {
        conf.munge_socket = argv[7];
    }
    node =
        (struct node){ .conf = &conf, .run_dir = argv[0], .spool_dir = argv[1], .name = argv[2] };
    program_invocation_short_name = "drover-stand-in";
    prctl(PR_SET_NAME, program_invocation_short_name);
    signal(SIGHUP, SIG_IGN);
    channel_open(&daemon_link, CONTROL_FD);
    ev_run(main_loop(), 0);
    return EXIT_SUCCESS;
}
