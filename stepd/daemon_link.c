/* The shepherd's end of the control channel. */
#include "stepd/shepherd.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/loop.h"
#include "common/unix_socket.h"

#include <poll.h>
#include <sys/socket.h>

static void learn_all(struct shepherd *shepherd, const struct control_message *message)
{
    struct record_cursor cursor = { message->bytes, message->size };
    for (struct record record; records_next(&cursor, &record);)
        shepherd_learn(shepherd, &record);
}

static void on_message(struct channel *channel, struct control_message *message)
{
    struct shepherd *shepherd = CONTAINER_OF(channel, struct shepherd, daemon);
    if (message->kind == CONTROL_RECORDS) {
        learn_all(shepherd, message);
    } else if (message->kind == CONTROL_BEGIN && !shepherd->begun) {
        shepherd_begin(shepherd);
    } else if (message->kind == CONTROL_NOTICE) {
        AUTO_FREE char *line = xstrndup(message->bytes, message->size);
        notice_write(shepherd, line);
    } else if (message->kind == CONTROL_PING) {
        channel_send(channel, CONTROL(CONTROL_PONG));
    } else {
        stream_take_message(shepherd, message);
    }
}

static void on_hang_up(struct channel *channel)
{
    struct shepherd *shepherd = CONTAINER_OF(channel, struct shepherd, daemon);
    if (!shepherd->begun)
        ev_break(main_loop(), EVBREAK_ALL);
    else if (shepherd->spec.ends_with_daemon)
        shepherd_record(
            shepherd, &(struct record){ .type = RECORD_STOP, .stop = { STOP_CANCEL, FORCE_KILL } });
    shepherd_try_leaving(shepherd);
}

static void on_caught_up(struct channel *channel)
{
    shepherd_try_leaving(CONTAINER_OF(channel, struct shepherd, daemon));
}

static bool greet(struct shepherd *shepherd, int connection)
{
    AUTO_CLOSE int self = process_open_pid(getpid());
    channel_open(&shepherd->daemon, connection);
    return channel_send(&shepherd->daemon, &(struct control_message){
                                               CONTROL_HELLO, !shepherd->adopting, .fd = self });
}

/* The socket's folder is root's alone, so whoever connects is a restarted daemon. */
static void on_connection(UNUSED struct ev_loop *loop, ev_io *listener, UNUSED int events)
{
    struct shepherd *shepherd = CONTAINER_OF(listener, struct shepherd, listener);
    channel_receive(&shepherd->daemon);
    if (!shepherd->begun)
        return;
    int connection = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 || !greet(shepherd, connection))
        return;
    if (shepherd->relay)
        relay_hold_all(shepherd->relay);
    channel_send_records(&shepherd->daemon, shepherd->facts.log, shepherd->facts.log_size);
}

bool daemon_link_await(void)
{
    struct pollfd daemon = { CONTROL_FD, POLLIN };
    TEMP_FAILURE_RETRY(poll(&daemon, 1, -1));
    return !(daemon.revents & POLLHUP);
}

int daemon_link_open(struct shepherd *shepherd, struct err *err)
{
    AUTO_FREE char *path = spec_socket_path(shepherd->spec_path);
    int listener = unix_listen(path, SOCK_SEQPACKET, 0600, err);
    if (listener < 0)
        return -1;
    ev_io_init(&shepherd->listener, on_connection, listener, EV_READ);
    ev_io_start(main_loop(), &shepherd->listener);

    shepherd->daemon = (struct channel){ on_message, on_hang_up, on_caught_up };
    crash_point("before_hello", NULL);
    /* If the hello fails, exit: a daemon that never got it may have started another shepherd. */
    if (!greet(shepherd, CONTROL_FD))
        return err_set(err, errno, "greet the daemon");
    crash_point("after_hello", NULL);
    return 0;
}
