#include "slurmd/sack/keeper.h"

#include "common/file.h"
#include "common/loop.h"
#include "common/quota.h"
#include "common/unix_socket.h"
#include "proto/sack.h"
#include "slurmd/conf/node.h"
#include "slurmd/scripts/spawn.h"
#include "stepd/shared/control.h"

#include <sys/socket.h>

static const double RETRY_PAUSE = 2;

static int listener = -1;
static uint32_t inode;
static struct quota quick_restarts;

static void on_pause_over(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    sack_renew();
}

static ev_timer restart = { .cb = on_pause_over };

static void ignore(UNUSED struct channel *channel, UNUSED struct control_message *message)
{
}

/* Callers wait in the socket's queue meanwhile. */
static void on_death(UNUSED struct channel *channel)
{
    log_sparingly(LEVEL_WARNING, "the server of " SACK_PATH " has died");
    timer_set(&restart, quota_take(&quick_restarts, 3, 10) ? 0 : RETRY_PAUSE);
}

static struct channel server = { ignore, on_death };

/* By a rename, so that no caller finds the name missing. */
static int take_name(struct err *err)
{
    if (listener >= 0 && unix_has_name(inode, SACK_PATH))
        return 0;
    close_fd(&listener);
    AUTO_FREE char *fresh = xasprintf(SACK_PATH ".%s", node.name);
    AUTO_CLOSE int fd =
        make_folders(SACK_FOLDER, 0755, err) < 0 ? -1 : unix_listen(fresh, SOCK_STREAM, 0666, err);
    if (fd < 0)
        return -1;
    if (!(inode = unix_inode(fresh)) || rename(fresh, SACK_PATH) < 0)
        return err_set(err, errno, "make " SACK_PATH);
    listener = take_fd(&fd);
    return 0;
}

static int spawn_server(struct err *err)
{
    const struct conf *conf = node.conf;
    AUTO_FREE char *life = xasprintf("%u", conf->auth_ttl);
    const char *arguments[] = {
        "--sack", node.run_dir,       conf->path,
        life,     conf->cluster_name, conf->sends_identities ? "identities" : "ids",
        NULL
    };
    return spawn_program("drover-slurmd", arguments, err);
}

void sack_renew(void)
{
    struct err err;
    bool is_wanted = node.conf->auth_type == AUTH_TYPE_SLURM && !node.conf->no_sack;
    ev_timer_stop(main_loop(), &restart);
    int connection = is_wanted && take_name(&err) == 0 ? spawn_server(&err) : -1;
    if (is_wanted && connection < 0) {
        log_sparingly(LEVEL_ERROR, "commands on this node may be unable to sign: %s", err.text);
        timer_set(&restart, RETRY_PAUSE);
        return;
    }
    channel_send(&server, CONTROL(CONTROL_RELEASE));
    channel_close(&server);
    if (!is_wanted) {
        close_fd(&listener);
        return;
    }
    channel_open(&server, connection);
    channel_send(&server, &(struct control_message){ CONTROL_BEGIN, inode, .fd = listener });
}
