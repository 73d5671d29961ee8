#include "stepd/hooks/program.h"

#include "cgroup/cgroup.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "stepd/entry/enter_job.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    LOGGED_OUTPUT_BYTES = 600,
    KEPT_OUTPUT_BYTES = 65536,
    HELPER_GRACE_US = 10000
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

int program_run(char **argv, const struct terms *terms)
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
