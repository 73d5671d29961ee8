/*
 * `--hook script DESCRIPTION SECONDS MODE`: runs the site's programs as root, and leaves their wait
 * status in DESCRIPTION.status. It outlives the daemon, which finds it again by its lock.
 *
 * MODE "each" runs what each of the description's arguments matches as a glob, until one fails;
 * "serial" does so one hook at a time; "command" runs the arguments as one command.
 */
#include "stepd/hooks/kinds.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/env.h"
#include "common/file.h"
#include "common/log.h"
#include "stepd/spec.h"

#include <glob.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    EXIT_CANNOT_RUN = 127,
    LOGGED_OUTPUT_BYTES = 600
};

__attribute__((noreturn)) static void become(char **argv, char **env, int output)
{
    struct err ignored;
    /* Were the hook killed, its successor would run the program again beside this one. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    reset_signals();
    file_write(AT_FDCWD, "/proc/self/oom_score_adj", "0", &ignored);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    execve(argv[0], argv, env);
    perror("cannot run it");
    _exit(EXIT_CANNOT_RUN);
}

static void log_failure(const char *program, int status, bool in_time, int output)
{
    char last_words[LOGGED_OUTPUT_BYTES + 1] = "";
    off_t from = MAX(0, lseek(output, 0, SEEK_END) - LOGGED_OUTPUT_BYTES);
    ssize_t size = pread(output, last_words, LOGGED_OUTPUT_BYTES, from);
    if (size > 0 && last_words[size - 1] == '\n')
        last_words[size - 1] = '\0';
    if (!in_time)
        log_error("%s ran out of time: %s", program, last_words);
    else if (WIFSIGNALED(status))
        log_error("%s was killed by signal %d: %s", program, WTERMSIG(status), last_words);
    else
        log_error("%s failed with exit code %d: %s", program, WEXITSTATUS(status), last_words);
}

static int run(char **argv, char **env, uint64_t seconds)
{
    int status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    pid_t pid = fork();
    if (pid == 0)
        become(argv, env, output);
    if (pid < 0)
        return status;
    AUTO_CLOSE int pidfd = process_open_pid(pid);
    bool in_time =
        poll(&(struct pollfd){ pidfd, POLLIN }, 1, seconds ? (int)seconds * 1000 : -1) == 1;
    if (in_time) {
        waitpid(pid, &status, 0);
    } else { /* with no wait, since it may be stuck in the kernel */
        killpg(pid, SIGKILL);
        status = SIGKILL;
    }
    if (status)
        log_failure(argv[0], status, in_time, output);
    return status;
}

/* In reverse order, as stock does. */
static int run_matches(const char *pattern, char **env, uint64_t seconds)
{
    glob_t matches;
    if (glob(pattern, GLOB_ERR, NULL, &matches) != 0) {
        log_error("no program matches %s", pattern);
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    int status = 0;
    for (size_t i = matches.gl_pathc; i-- && !status;)
        status = run((char *[]){ matches.gl_pathv[i], NULL }, env, seconds);
    globfree(&matches);
    return status;
}

static void name_the_user(struct step_spec *spec)
{
    bool is_missing =
        env_get(&spec->env, "SLURM_JOB_UID") && !env_get(&spec->env, "SLURM_JOB_USER");
    const struct passwd *user = is_missing ? getpwuid(spec->accepted.accepted.uid) : NULL;
    if (user)
        env_set(&spec->env, "SLURM_JOB_USER", "%s", user->pw_name);
}

/* A link comes into being with its text, so a crash leaves all of the status or none. */
static int leave_status(const char *name, int status, struct err *err)
{
    AUTO_FREE char *text = xasprintf("%d", status);
    crash_point("before_script_status", NULL);
    return symlink(text, name) < 0 ? err_set(err, errno, "make %s", name) : 0;
}

int hook_script(char **arguments, struct err *err)
{
    static struct step_spec spec;
    const char *path = arguments[0], *mode = arguments[2];
    AUTO_FREE char *status_path = xasprintf("%s.status", path);
    uint64_t seconds;
    if (!text_to_number(arguments[1], INT_MAX / 1000, &seconds))
        return err_set(err, 0, "%s is no time limit", arguments[1]);
    if (spec_read(&spec, path, err) < 0 || cgroup_tree_open(spec.run_dir, err) < 0 ||
        cgroup_enter_shepherds(err) < 0 || process_lock_file(path, err) < 0)
        return -1;
    if (faccessat(AT_FDCWD, status_path, F_OK, AT_SYMLINK_NOFOLLOW) == 0) /* by an earlier hook */
        return 0;
    if (strcmp(mode, "serial") == 0)
        flock(open(spec.run_dir, O_RDONLY | O_CLOEXEC), LOCK_EX);

    name_the_user(&spec);
    crash_point("before_script", NULL);
    bool is_command = strcmp(mode, "command") == 0;
    int status = is_command ? run(spec.argv.items, spec.env.items, seconds) : 0;
    for (size_t i = 0; !is_command && !status && i < spec.argv.count; i++)
        status = run_matches(spec.argv.items[i], spec.env.items, seconds);
    return leave_status(status_path, status, err);
}
