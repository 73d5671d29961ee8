/* How long the server lives: while its daemon wants it, and after that while a job may need it. */
#include "slurmd/sack/process.h"

#include "common/acceptor.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "proto/sack.h"
#include "slurmd/conf/key_file.h"
#include "slurmd/sack/clients.h"
#include "stepd/shared/control.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

static const double TICK = 0.5, SHORT_TICK = 0.02;

static struct sack_settings settings;
static const char *run_dir;
static uint32_t own_inode;
static bool is_released;

static void on_connection(struct acceptor *acceptor)
{
    int fd = acceptor_take(acceptor, NULL);
    if (fd >= 0)
        clients_admit(fd, &settings);
}

static struct acceptor listener = { on_connection };

static bool has_entries(const char *name)
{
    AUTO_STRV struct strv entries = { 0 };
    AUTO_FREE char *path = xasprintf("%s/%s", run_dir, name);
    struct err unknown;
    return folder_list(path, &entries, &unknown) < 0 || entries.count;
}

static bool is_needed(void)
{
    bool has_name = unix_has_name(own_inode, SACK_PATH);
    return (has_name && (has_entries("steps") || has_entries("scripts"))) ||
           poll(&(struct pollfd){ listener.io.fd, POLLIN }, 1, 0) == 1;
}

static void on_tick(UNUSED struct ev_loop *loop, ev_timer *tick, UNUSED int events)
{
    bool stays = !is_released && own_inode && is_needed();
    if (!stays && !clients_are_served())
        _exit(EXIT_SUCCESS);
    timer_set(tick, stays ? TICK : SHORT_TICK);
}

static void on_message(UNUSED struct channel *channel, struct control_message *message)
{
    if (message->kind == CONTROL_BEGIN && message->fd >= 0) {
        own_inode = message->number;
        acceptor_start(&listener, take_fd(&message->fd));
    } else if (message->kind == CONTROL_RELEASE) { /* its successor has the same socket */
        is_released = true;
        acceptor_stop(&listener);
    }
}

static void on_hang_up(UNUSED struct channel *channel)
{
    static ev_timer tick = { .cb = on_tick };
    timer_set(&tick, 0);
}

int sack_main(int argc, char **argv)
{
    static struct channel daemon_link = { on_message, on_hang_up };
    if (argc != 5) {
        fputs("drover-slurmd starts the sack socket's server; it is not run by hand.\n", stderr);
        return EXIT_FAILURE;
    }
    program_invocation_short_name = "drover-sack";
    prctl(PR_SET_NAME, program_invocation_short_name);
    signal(SIGHUP, SIG_IGN);
    struct err err;
    run_dir = argv[0];
    settings = (struct sack_settings){
        { .ttl_seconds = (int)strtol(argv[2], NULL, 10),
          .keys = key_file_read(argv[1], &err),
          .cluster = argv[3] },
        .sends_identities = strcmp(argv[4], "identities") == 0,
    };
    if (!settings.auth.keys) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    channel_open(&daemon_link, CONTROL_FD);
    ev_run(main_loop(), 0);
    return EXIT_SUCCESS;
}
