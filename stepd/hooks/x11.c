/*
 * `x11 STEP-DESCRIPTION FOLDER`: serves a job's display, as its user and in its extern step.
 * `x11-end IDENTITY AUTHORITY [DISPLAY]`: removes its file of cookies, or else only its own cookie.
 */
#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/file.h"
#include "stepd/entry/enter_job.h"
#include "stepd/hooks/hook.h"
#include "stepd/hooks/kinds.h"
#include "stepd/hooks/x11_client.h"
#include "stepd/shared/control.h"
#include "stepd/shared/hook_link.h"
#include "stepd/shared/x11_link.h"

#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    SET_UP_SECONDS = 25, /* xauth gives up on a lock after 20 */
    MAX_CLIENTS = 256    /* an X server takes no more */
};

/* An empty `file` is the one at home. The order goes by stdin, since anybody can read a command
 * line. */
static int tell_xauth(const char *file, const char *verb, const char *display, const char *more,
                      struct err *err)
{
    const struct passwd *user = *file ? NULL : getpwuid(getuid());
    AUTO_FREE char *path = user ? xasprintf("%s/.Xauthority", user->pw_dir) : xstrdup(file);
    char machine[HOST_NAME_MAX + 1] = "";
    gethostname(machine, sizeof machine - 1);
    AUTO_CLOSE int order = memfd_create("order", MFD_CLOEXEC);
    dprintf(order, "%s %s/unix:%s %s\n", verb, machine, display, more);
    lseek(order, 0, SEEK_SET);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, order, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    pid_t pid;
    int status = 0;
    int error =
        posix_spawnp(&pid, "xauth", &files, NULL,
                     (char *[]){ "xauth", "-f", path, "source", "-", NULL }, (char *[]){ NULL });
    posix_spawn_file_actions_destroy(&files);
    if (error)
        return err_set(err, error, "run xauth");
    waitpid(pid, &status, 0);
    return status ? err_set(err, EIO, "xauth cannot change %s", path) : 0;
}

static int add_cookie(const struct x11_spec *x11, struct err *err)
{
    if (!*x11->cookie || x11->cookie[strspn(x11->cookie, "0123456789abcdefABCDEF")])
        return err_set(err, EINVAL, "the cookie is not in hexadecimal");
    AUTO_FREE char *display = xasprintf("%u", x11->display);
    AUTO_FREE char *cookie = xasprintf("MIT-MAGIC-COOKIE-1 %s", x11->cookie);
    return tell_xauth(x11->authority, "add", display, cookie, err);
}

/* Keeps both of the display's sockets open, and returns the one that listens. */
static int receive_sockets(struct err *err)
{
    int sockets[2];
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (hook_receive(&(char){ 0 }, 1, &sockets[i]) != 1)
            return err_set(err, EPIPE, "the daemon sent no socket");
    return sockets[0];
}

static int settle_in(const struct step_spec *spec, const char *folder, struct err *err)
{
    const struct accepted *step = &spec->accepted.accepted;
    AUTO_FREE char *lock = xasprintf("%s/" X11_LOCK, folder);
    AUTO_FREE char *identity = hook_identity(step->uid, step->gid, spec->groups.items,
                                             spec->groups.count, spec->namespace.pin);
    AUTO_CLOSE int place = open(folder, O_PATH | O_CLOEXEC);
    if (process_lock_file(lock, err) < 0 || spec_open_cgroups(spec, err) < 0 ||
        enter_job(&(struct job_entry){ &step->id, ADOPTED }, err) < 0 ||
        hook_become_user(identity, err) < 0)
        return -1;
    return fchdir(place) < 0 ? err_set(err, errno, "enter %s", folder) : 0;
}

__attribute__((noreturn)) static void serve(int listener, const struct x11_spec *x11)
{
    for (size_t clients = 0;;) {
        poll(&(struct pollfd){ listener, POLLIN }, 1, -1);
        while (clients && waitpid(-1, NULL, WNOHANG) > 0)
            clients--;
        AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        pid_t pid = client >= 0 && clients < MAX_CLIENTS ? fork() : -1;
        if (pid == 0) {
            dup2(client, STDIN_FILENO);
            closefrom(STDOUT_FILENO);
            x11_carry_client(STDIN_FILENO, x11);
            _exit(EXIT_SUCCESS);
        }
        clients += pid > 0;
        if (client < 0 && errno != EAGAIN)
            sleep(1);
    }
}

int hook_x11(char **arguments, struct err *err)
{
    static struct step_spec spec;
    /* Signals for the job reach its extern step too. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int listener = hook_die_after(SET_UP_SECONDS, err) < 0 ? -1 : receive_sockets(err);
    if (listener < 0 || spec_read(&spec, arguments[0], err) < 0 ||
        settle_in(&spec, arguments[1], err) < 0 || add_cookie(&spec.x11, err) < 0) {
        err->code = err->code ?: EIO;
        hook_answer(err);
        return 0;
    }
    hook_die_after(0, err);
    hook_answer(NULL);
    serve(listener, &spec.x11);
}

/* It holds the display meanwhile, so that it cannot remove the cookie of the user's next job. */
int hook_x11_end(char **arguments, struct err *err)
{
    receive_sockets(err);
    if (hook_die_after(SET_UP_SECONDS, err) < 0 || hook_become_user(arguments[0], err) < 0)
        return -1;
    if (arguments[2])
        return tell_xauth(arguments[1], "remove", arguments[2], "", err);
    unlink(arguments[1]); /* if it is in a private folder, it goes with that */
    return 0;
}
