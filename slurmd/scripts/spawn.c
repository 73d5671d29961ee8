/*
 * posix_spawn would copy every descriptor of the daemon's only to close it, and each running step
 * adds a dozen. This child shares the table instead, and then takes a copy of its start alone.
 */
#include "slurmd/scripts/spawn.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/strv.h"
#include "common/unix_socket.h"
#include "slurmd/conf/logging.h"
#include "slurmd/conf/node.h"
#include "stepd/shared/control.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>

/* With low numbers. `hatch` is the child's socket during a spawn, and /dev/null otherwise. */
static int null = -1, hatch = -1;

struct child {
    char **argv;
    int log;
    int error;
};

int spawn_prepare(struct err *err)
{
    null = open("/dev/null", O_RDWR | O_CLOEXEC);
    hatch = fcntl(null, F_DUPFD_CLOEXEC, CONTROL_FD + 1);
    return hatch < 0 ? err_set(err, errno, "open /dev/null") : 0;
}

/* It borrows the daemon's memory, and so does nothing but system calls. */
static int become_program(void *argument)
{
    struct child *child = argument;
    sigset_t none;
    sigemptyset(&none);
    if (close_range(MAX(hatch, child->log) + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0 &&
        dup2(child->log, STDERR_FILENO) >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
        dup2(null, STDOUT_FILENO) >= 0 && dup2(hatch, CONTROL_FD) >= 0 &&
        close_range(CONTROL_FD + 1, ~0U, 0) == 0 && setsid() >= 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(child->argv[0], child->argv, environ);
    child->error = errno;
    return EXIT_FAILURE;
}

/* Returns 0, or an errno value. */
static int spawn(char **argv, int socket)
{
    static _Alignas(max_align_t) char stack[32 * KIB];
    struct child child = { argv, logging_descriptor() };
    if (dup3(socket, hatch, O_CLOEXEC) < 0 ||
        clone(become_program, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD,
              &child) < 0)
        child.error = errno;
    dup3(null, hatch, O_CLOEXEC);
    return child.error;
}

int spawn_program(const char *name, const char *const *arguments, struct err *err)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (unix_pair(SOCK_SEQPACKET, &ours, &theirs, err) < 0)
        return -1;

    AUTO_STRV struct strv argv = { 0 };
    strv_take(&argv, xasprintf("%s/%s", node.program_dir, name));
    for (; *arguments; arguments++)
        strv_add(&argv, *arguments);

    int error = spawn(argv.items, theirs);
    return error ? err_set(err, error, "start %s", argv.items[0]) : take_fd(&ours);
}

int spawn_stepd(const char *const *arguments, struct err *err)
{
    crash_point("before_spawn", NULL);
    int connection = spawn_program("drover-stepd", arguments, err);
    crash_point("after_spawn", NULL);
    return connection;
}
