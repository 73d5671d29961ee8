#include "slurmd/scripts/nursery.h"

#include "common/crashpoint.h"
#include "common/unix_socket.h"
#include "slurmd/conf/logging.h"
#include "slurmd/conf/node.h"
#include "slurmd/scripts/spawn.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    /* Shepherds of one nursery share their address layout and stack canary, so guesses add up. */
    MAX_ORDERS = 64,
    EXIT_TIMEOUT_MS = 1000,
};

/* What a nursery took from the machine as it started, and hands on to its shepherds. */
struct inheritance {
    ino_t log;
    time_t libraries; /* when they last changed: a new NSS module may not load into an old libc */
};

static struct {
    int socket;
    unsigned orders;
    struct inheritance inheritance;
} nursery = { .socket = -1 };

void nursery_retire(void)
{
    close_fd(&nursery.socket);
}

static struct inheritance inheritance_now(void)
{
    struct stat log, cache;
    return (struct inheritance){ fstat(logging_descriptor(), &log) == 0 ? log.st_ino : 0,
                                 stat("/etc/ld.so.cache", &cache) == 0 ? cache.st_ctime : 0 };
}

static bool send_order(const char *spec_path, int channel)
{
    struct iovec path = { (char *)spec_path, strlen(spec_path) };
    nursery.orders++;
    return unix_send(nursery.socket, &path, 1, channel) > 0;
}

static int place_order(const char *spec_path, int channel, struct err *err)
{
    struct inheritance now = inheritance_now(), then = nursery.inheritance;
    if (nursery.socket >= 0 && nursery.orders < MAX_ORDERS && now.log == then.log &&
        now.libraries == then.libraries && send_order(spec_path, channel))
        return 0;
    nursery_retire();
    nursery.orders = 0;
    nursery.inheritance = now;
    nursery.socket =
        spawn_program("drover-stepd", (const char *[]){ "--nursery", node.run_dir, NULL }, err);
    if (nursery.socket < 0)
        return -1;
    return send_order(spec_path, channel) ? 0 : err_set(err, errno, "order a shepherd");
}

int nursery_order(const char *spec_path, struct err *err)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (unix_pair(SOCK_SEQPACKET, &ours, &theirs, err) < 0)
        return -1;
    crash_point("before_spawn", NULL);
    int placed = place_order(spec_path, theirs, err);
    crash_point("after_spawn", NULL);
    return placed < 0 ? -1 : take_fd(&ours);
}

void nursery_stop(void)
{
    AUTO_CLOSE int pidfd = -1;
    unix_receive(nursery.socket, &(char){ 0 }, 1, &pidfd);
    nursery_retire();
    if (pidfd >= 0)
        poll(&(struct pollfd){ pidfd, POLLIN }, 1, EXIT_TIMEOUT_MS);
}
