#include "slurmd/diag/oom_program.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/strv.h"
#include "common/worker.h"
#include "slurmd/conf/logging.h"
#include "slurmd/conf/node.h"

#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

static const size_t MAX_WAITING = 256;

/* All of it happens on a worker, since even starting a program can hang on its file system. */
struct call {
    struct work_item item;
    char *program, *input;
    struct strv env;
    uint64_t seq;
    int log, seconds;
    struct err err;
};

static pid_t spawn(struct call *call, int input)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, call->log, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, call->log, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    pid_t pid;
    int error = posix_spawn(&pid, call->program, &files, &attributes,
                            (char *[]){ call->program, NULL }, call->env.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error ? err_set(&call->err, error, "cannot be started") : pid;
}

static int pipe_holding(const char *text, struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_set(err, errno, "cannot be given its input");
    write_all(ends[1], text, strlen(text)); /* an event is smaller than any pipe */
    close(ends[1]);
    return ends[0];
}

/* The loop reaps every child, so a pid that is already gone has simply ended. */
static void work(struct work_item *item)
{
    struct call *call = CONTAINER_OF(item, struct call, item);
    AUTO_CLOSE int input = pipe_holding(call->input, &call->err);
    pid_t pid = input < 0 ? -1 : spawn(call, input);
    if (pid < 0 || process_await(pid, call->seconds) == 0)
        return;
    if (errno == ETIMEDOUT)
        err_fill(&call->err, 0, "was killed at its time limit of %d s", call->seconds);
    else
        err_fill(&call->err, errno, "was killed, since it could not be waited for");
    kill(-pid, SIGKILL);
}

static void on_done(struct work_item *item)
{
    AUTO_FREE struct call *call = CONTAINER_OF(item, struct call, item);
    if (*call->err.text)
        log_error("OomProgram %s, for event %" PRIu64 ", %s", call->program, call->seq,
                  call->err.text);
    strv_clear(&call->env);
    free(call->program);
    free(call->input);
}

void oom_program_run(const struct event *event)
{
    if (!node.conf->oom_program)
        return;
    if (worker_status(WORKER_OOM_PROGRAM).waiting >= MAX_WAITING) {
        log_error("OomProgram is not run for event %" PRIu64 ": %zu runs wait already", event->seq,
                  MAX_WAITING);
        return;
    }
    json_auto_t *object = event_to_json(event);
    struct call *call = NEW(struct call);
    *call = (struct call){ .program = xstrdup(node.conf->oom_program),
                           .input = to_json_line(object),
                           .seq = event->seq,
                           .log = logging_descriptor(),
                           .seconds = (int)MAX(node.conf->oom_program_timeout, 1) };
    strv_add(&call->env, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    strv_take(&call->env, xasprintf("SLURM_CONF=%s", node.conf->path));
    strv_take(&call->env, xasprintf("SLURMD_NODENAME=%s", node.name));
    worker_run(WORKER_OOM_PROGRAM, &call->item, work, on_done);
}
