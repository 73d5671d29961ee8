/*
 * `--hook script DESCRIPTION SECONDS MODE [STEP-DESCRIPTION]`: runs the site's programs as root, in
 * that step's cgroup if one is named, and leaves their wait status in DESCRIPTION.status. It
 * outlives the daemon, which finds it again by its lock.
 *
 * MODE "each" runs what each of the description's arguments matches as a glob, until one fails;
 * "serial" does so one hook at a time; "command" runs the arguments as one command; "lasting" does
 * so too, and spares the helpers that it leaves behind; "query" keeps the command's output in
 * DESCRIPTION.output.
 */
#include "stepd/hooks/kinds.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/env.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "stepd/entry/enter_job.h"
#include "stepd/shared/spec.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    EXIT_CANNOT_RUN = 127,
    LOGGED_OUTPUT_BYTES = 600,
    KEPT_OUTPUT_BYTES = 65536,
    HELPER_GRACE_US = 10000
};

struct terms {
    char **env;
    uint64_t seconds; /* for each program; 0 for no limit */
    bool spares_helpers;
    int copy;                   /* a file for the output, or -1 */
    const struct step_id *step; /* in whose cgroup the programs run, or NULL */
};

/* The end of a program's output. */
struct output_tail {
    char text[2 * LOGGED_OUTPUT_BYTES + 1];
    size_t size;
    int copy;
};

__attribute__((noreturn)) static void exec_program(char **argv, const struct terms *terms,
                                                   int output)
{
    struct err err;
    /* Were the hook killed, its successor would run the program again beside this one. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    if (enter_job(&(struct job_entry){ .step = terms->step, .task = ADOPTED }, &err) < 0) {
        log_error("run %s in its job: %s", argv[0], err.text);
        _exit(EXIT_CANNOT_RUN);
    }
    reset_signals();
    drop_oom_protection(&err); /* the program runs even if this fails */
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    execve(argv[0], argv, terms->env);
    perror("cannot run it");
    _exit(EXIT_CANNOT_RUN);
}

static void log_failure(const char *program, int status, bool in_time, struct output_tail *tail)
{
    tail->size -= tail->size && tail->text[tail->size - 1] == '\n';
    tail->text[tail->size] = '\0';
    if (!in_time)
        log_error("%s ran out of time: %s", program, tail->text);
    else if (WIFSIGNALED(status))
        log_error("%s was killed by signal %d: %s", program, WTERMSIG(status), tail->text);
    else
        log_error("%s failed with exit code %d: %s", program, WEXITSTATUS(status), tail->text);
}

/* Returns false at the end of the output. */
static bool read_more(int output, struct output_tail *tail)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(output, tail->text + tail->size, LOGGED_OUTPUT_BYTES));
    if (size > 0 && tail->copy >= 0 && lseek(tail->copy, 0, SEEK_CUR) < KEPT_OUTPUT_BYTES)
        write_all(tail->copy, tail->text + tail->size, size);
    size_t all = tail->size + MAX(size, 0);
    tail->size = MIN(all, LOGGED_OUTPUT_BYTES);
    memmove(tail->text, tail->text + all - tail->size, tail->size);
    return size > 0;
}

/* Waits for the program, and for each helper that holds its output. Fails with errno. */
static int await_end(pid_t pid, int output, uint64_t seconds, struct output_tail *tail)
{
    AUTO_CLOSE int program = process_open_pid(pid);
    if (program < 0)
        return -1;
    struct pollfd waits[] = { { output, POLLIN }, { program, POLLIN } };
    double deadline = monotonic_seconds() + (double)seconds;
    while (waits[0].fd >= 0 || waits[1].fd >= 0) {
        int left_ms = seconds ? (int)(1000 * MAX(deadline - monotonic_seconds(), 0)) : -1;
        if (left_ms == 0) {
            errno = ETIMEDOUT;
            return -1;
        }
        if (TEMP_FAILURE_RETRY(poll(waits, COUNT_OF(waits), left_ms)) < 0)
            return -1;
        if (waits[0].revents && !read_more(output, tail))
            waits[0].fd = -1;
        if (waits[1].revents)
            waits[1].fd = -1;
    }
    return 0;
}

static void end_group(pid_t leader)
{
    if (killpg(leader, SIGTERM) < 0)
        return;
    usleep(HELPER_GRACE_US);
    killpg(leader, SIGKILL);
}

static pid_t fork_program(const struct terms *terms, struct err *err)
{
    if (terms->step)
        return cgroup_fork(*terms->step, ADOPTED, err);
    pid_t pid = fork();
    return pid < 0 ? err_set(err, errno, "fork") : pid;
}

static int run(char **argv, const struct terms *terms)
{
    int ends[2], status = SIGKILL;
    if (pipe2(ends, O_CLOEXEC) < 0) {
        log_error("start %s: %m", argv[0]);
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    AUTO_CLOSE int output = ends[0];
    struct err err;
    pid_t pid = fork_program(terms, &err);
    if (pid == 0)
        exec_program(argv, terms, ends[1]);
    close(ends[1]);
    if (pid < 0) {
        log_error("start %s: %s", argv[0], err.text);
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    struct output_tail tail = { .copy = terms->copy };
    bool in_time = await_end(pid, output, terms->seconds, &tail) == 0;
    if (!in_time && errno != ETIMEDOUT) {
        log_error("wait for %s: %m", argv[0]);
        killpg(pid, SIGKILL);
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    /*
     * Do not block: a killed program may be stuck in the kernel. If it had exited, and only a child
     * kept its output open, its own status counts.
     */
    waitpid(pid, &status, WNOHANG);
    if (!terms->spares_helpers)
        end_group(pid);
    if (status || !in_time)
        log_failure(argv[0], status, in_time, &tail);
    return status;
}

/* In reverse order, as stock does. */
static int run_matches(const char *pattern, const struct terms *terms)
{
    glob_t matches;
    if (glob(pattern, GLOB_ERR, NULL, &matches) != 0) {
        log_error("no program matches %s", pattern);
        return W_EXITCODE(EXIT_CANNOT_RUN, 0);
    }
    int status = 0;
    for (size_t i = matches.gl_pathc; i-- && !status;)
        status = run((char *[]){ matches.gl_pathv[i], NULL }, terms);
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

static int find_step(const char *description, const struct step_id **id, struct err *err)
{
    static struct step_spec step;
    if (spec_read(&step, description, err) < 0 || spec_check_features(&step, err) < 0)
        return -1;
    *id = &step.accepted.accepted.id;
    return spec_open_cgroups(&step, err);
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
    struct terms terms = { .env = spec.env.items,
                           .seconds = seconds,
                           .spares_helpers = strcmp(mode, "lasting") == 0,
                           .copy = -1 };
    AUTO_FREE char *output_path = xasprintf("%s.output", path);
    if (strcmp(mode, "query") == 0 &&
        (terms.copy = open(output_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) < 0)
        return err_set(err, errno, "make %s", output_path);
    if (arguments[3] && find_step(arguments[3], &terms.step, err) < 0)
        return -1;
    bool is_command = strcmp(mode, "each") != 0 && strcmp(mode, "serial") != 0;
    int status = is_command ? run(spec.argv.items, &terms) : 0;
    for (size_t i = 0; !is_command && !status && i < spec.argv.count; i++)
        status = run_matches(spec.argv.items[i], &terms);
    return leave_status(status_path, status, err);
}
