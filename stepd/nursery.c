#include "stepd/nursery.h"

#include "cgroup/cgroup.h"
#include "common/log.h"
#include "common/process.h"
#include "common/unix_socket.h"
#include "stepd/shared/control.h"
#include "stepd/title.h"

#include <limits.h>
#include <poll.h>
#include <sys/wait.h>

/*
 * A process that starts a session leads it, so a go-between does that, forks and exits. The daemon
 * is a subreaper, and becomes the shepherd's parent. True in the shepherd.
 */
static bool fork_shepherd(const char *spec_path)
{
    static volatile int error;
    error = 0;
    /* NOLINTBEGIN(*vfork,*Vfork): with no threads and no handlers, Linux allows these calls. */
    pid_t go_between = vfork();
    if (go_between == 0) {
        pid_t shepherd = setsid() < 0 ? -1 : fork();
        if (shepherd == 0)
            return true;
        error = shepherd < 0 ? errno : 0;
        _exit(EXIT_SUCCESS);
    }
    /* NOLINTEND(*vfork,*Vfork) */
    if (go_between > 0 && waitpid(go_between, NULL, 0) > 0)
        errno = error;
    if (errno)
        log_error("drover-stepd: %s: fork: %m", spec_path);
    return false;
}

/* With this pidfd, a daemon that stops can wait until the cgroup is empty. */
static void introduce_itself(void)
{
    AUTO_CLOSE int self = process_open_pid(getpid());
    unix_send(CONTROL_FD, &(struct iovec){ "", 1 }, 1, self);
}

/* An order is a path, with the shepherd's end of its channel. */
static bool take_order(char spec_path[PATH_MAX], int *channel)
{
    ssize_t size;
    do {
        poll(&(struct pollfd){ CONTROL_FD, POLLIN }, 1, -1);
        size = unix_receive(CONTROL_FD, spec_path, PATH_MAX - 1, channel);
        /* If the daemon closed its end with unread input, ECONNRESET comes before the orders. */
    } while (size < 0 && (errno == EAGAIN || errno == ECONNRESET));
    spec_path[MAX(size, 0)] = '\0';
    return size > 0;
}

const char *nursery_run(const char *run_dir, struct err *err)
{
    static char spec_path[PATH_MAX];
    if (cgroup_tree_open(run_dir, err) < 0 || cgroup_enter_shepherds(err) < 0)
        return NULL;
    introduce_itself();
    for (int channel; take_order(spec_path, &channel); close_fd(&channel)) {
        if (channel < 0 || !fork_shepherd(spec_path))
            continue;
        title_set("starting");
        dup2(channel, CONTROL_FD);
        close(channel);
        return spec_path;
    }
    exit(EXIT_SUCCESS);
}
