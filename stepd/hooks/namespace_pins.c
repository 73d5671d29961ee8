/* Creates a job's namespaces in a child, and binds them to files, where they outlast it. */
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "stepd/hooks/namespace.h"

#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

struct outcome {
    bool has_failed;
    pid_t first_pid;
    struct err err;
};

/*
 * All the job's processes die with its first, so that is no program of drover's. It reaps by
 * ignoring SIGCHLD, and stays only if the hook has noted its pid.
 */
__attribute__((noreturn)) static void become_first_process(int hook, int ready)
{
    char stays;
    int error = mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) ? errno : 0;
    if (write(ready, &error, sizeof error) < 0 || error || read(hook, &stays, 1) != 1)
        _exit(EXIT_SUCCESS);
    setsid();
    signal(SIGCHLD, SIG_IGN);
    dup2(STDIN_FILENO, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    execve("/bin/sleep", (char *[]){ "sleep", "infinity", NULL }, (char *[]){ NULL });
    _exit(EXIT_FAILURE);
}

static pid_t start_first_process(int hook, struct err *err)
{
    int ends[2], error = ECHILD;
    pid_t pid = pipe2(ends, O_CLOEXEC) < 0 || unshare(CLONE_NEWPID) < 0 ? -1 : fork();
    if (pid == 0)
        become_first_process(hook, ends[1]);
    if (pid < 0)
        return err_set(err, errno, "make a pid namespace");
    close(ends[1]);
    if (read(ends[0], &error, sizeof error) < 0 || error)
        return err_set(err, error, "mount the job's /proc");
    return pid;
}

static int create(const struct namespace_place *place, int hook, struct outcome *outcome)
{
    const struct namespace_spec *spec = &place->spec->namespace;
    struct err *err = &outcome->err;
    if (unshare(CLONE_NEWNS) < 0)
        return err_set(err, errno, "make a mount namespace");
    if (namespace_arrange_mounts(place, err) < 0 ||
        (spec->has_own_pids && (outcome->first_pid = start_first_process(hook, err)) < 0))
        return -1;
    if (spec->has_own_users && unshare(CLONE_NEWUSER) < 0)
        return err_set(err, errno, "make a user namespace");
    return 0;
}

/* It lives until the hook hangs up. */
__attribute__((noreturn)) static void become_creator(const struct namespace_place *place, int hook,
                                                     int first_hook)
{
    struct outcome outcome = { 0 };
    outcome.has_failed = create(place, first_hook, &outcome) < 0;
    if (write(hook, &outcome, sizeof outcome) > 0)
        TEMP_FAILURE_RETRY(read(hook, &outcome, 1));
    _exit(EXIT_SUCCESS);
}

static int pin(const struct namespace_place *place, pid_t creator, const char *kind,
               const char *name, struct err *err)
{
    AUTO_FREE char *source = xasprintf("/proc/%d/ns/%s", creator, kind);
    AUTO_FREE char *path = place->spec->namespace.has_several_pins
                               ? xasprintf("%s/%s", place->pin, name)
                               : xstrdup(place->pin);
    if (mknod(path, S_IFREG | 0600, 0) < 0 || mount(source, path, NULL, MS_BIND, NULL) < 0)
        return err_set(err, errno, "pin the namespace at %s", path);
    return 0;
}

static int map_users(const struct namespace_place *place, pid_t creator, struct err *err)
{
    const char *script = place->spec->namespace.user_script;
    AUTO_FREE char *pid = xasprintf("SLURM_NS_PID=%d", creator);
    if (script)
        return namespace_run_script(place, script, NAMESPACE_SCRIPT_SECONDS, pid, err);
    for (const char *const *kind = (const char *[]){ "uid", "gid", NULL }; *kind; kind++) {
        AUTO_FREE char *path = xasprintf("/proc/%d/%s_map", creator, *kind);
        if (file_write(AT_FDCWD, path, "0 0 4294967295\n", err) < 0)
            return -1;
    }
    return 0;
}

static int pin_all(const struct namespace_place *place, pid_t creator, struct err *err)
{
    const struct namespace_spec *spec = &place->spec->namespace;
    if (spec->has_several_pins && mkdir(place->pin, 0700) < 0)
        return err_set(err, errno, "make %s", place->pin);
    if (pin(place, creator, "mnt", "mnt", err) < 0 ||
        (spec->has_own_pids && pin(place, creator, "pid_for_children", "pid", err) < 0))
        return -1;
    if (!spec->has_own_users)
        return 0;
    return pin(place, creator, "user", "user", err) < 0 ? -1 : map_users(place, creator, err);
}

static int keep(const struct namespace_place *place, pid_t creator, int link, int first,
                struct namespace_note *note, struct err *err)
{
    struct outcome outcome;
    if (recv(link, &outcome, sizeof outcome, 0) != sizeof outcome)
        return err_set(err, 0, "the process that makes the namespace was killed");
    *err = outcome.err;
    if (outcome.has_failed || pin_all(place, creator, err) < 0)
        return -1;
    crash_point("after_pin", NULL);
    if (!(note->first_pid = outcome.first_pid))
        return 0;
    if (process_start_time(note->first_pid, &note->start_time) < 0)
        return err_set(err, errno, "find the job's first process");
    if (namespace_write_note(place, note, err) < 0)
        return -1;
    return send(first, "", 1, MSG_NOSIGNAL) < 0 ? err_set(err, errno, "keep it running") : 0;
}

int namespace_pin(const struct namespace_place *place, struct namespace_note *note, struct err *err)
{
    int link[2], first[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, first) < 0)
        return err_set(err, errno, "make a socket pair");
    pid_t creator = fork();
    if (creator == 0) {
        close(link[0]);
        close(first[0]);
        become_creator(place, link[1], first[1]);
    }
    close(link[1]);
    close(first[1]);
    int status = creator < 0 ? err_set(err, errno, "fork")
                             : keep(place, creator, link[0], first[0], note, err);
    close(link[0]);
    close(first[0]);
    if (creator > 0)
        waitpid(creator, NULL, 0);
    return status;
}
