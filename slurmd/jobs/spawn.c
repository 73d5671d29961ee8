#include "slurmd/jobs/spawn.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/strv.h"
#include "slurmd/logging.h"
#include "slurmd/node.h"
#include "stepd/control.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>

int spawn_stepd(const char *const *arguments, struct err *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return err_set(err, errno, "make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    AUTO_STRV struct strv argv = { 0 };
    strv_take(&argv, xasprintf("%s/drover-stepd", node.program_dir));
    for (; *arguments; arguments++)
        strv_add(&argv, *arguments);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, logging_descriptor(), STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&files, theirs, CONTROL_FD);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO);
    /* Before exec: a script that a lane is writing could not be run while a copy stayed open. */
    posix_spawn_file_actions_addclosefrom_np(&files, CONTROL_FD + 1);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    crash_point("before_spawn", NULL);
    int error = posix_spawn(NULL, argv.items[0], &files, &attributes, argv.items, environ);
    crash_point("after_spawn", NULL);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error ? err_set(err, error, "start %s", argv.items[0]) : take_fd(&ours);
}
