/* The shepherd's own lines in the step's stderr. */
#include "stepd/shepherd.h"

#include "common/alloc.h"
#include "common/file.h"
#include "proto/types.h"
#include "stepd/shared/stock_words.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/wait.h>

void notice_write(struct shepherd *shepherd, const char *line)
{
    if (shepherd->stderr_fd < 0 && shepherd->relay)
        relay_notice(shepherd->relay, line);
    /* The user may have named a FIFO that nobody reads. */
    struct pollfd room = { shepherd->stderr_fd, POLLOUT };
    if (poll(&room, 1, 0) != 1 || room.revents != POLLOUT)
        return;
    AUTO_FREE char *text = xasprintf("%s\n", line);
    /* Write as the user: a write by root would, for example, leave the file's setuid bit set. */
    setfsuid(shepherd->facts.accepted.uid);
    write_all(shepherd->stderr_fd, text, strlen(text));
    setfsuid(geteuid());
}

static void write_as_stock(struct shepherd *shepherd, char *text)
{
    AUTO_FREE char *line = stock_line(&shepherd->facts.accepted, "%s", text);
    notice_write(shepherd, line);
    free(text);
}

void notice_oom_kills(struct shepherd *shepherd, uint64_t count)
{
    const struct facts *facts = &shepherd->facts;
    if (!count || shepherd->spec.plain_messages)
        return;
    struct phrase step = stock_step_name(&facts->accepted, &facts->placement);
    write_as_stock(
        shepherd,
        facts->accepted.release < V23_02
            ? xasprintf("error: Detected %" PRIu64
                        " oom-kill event(s) in StepId=%s. Some of your processes may have been "
                        "killed by the cgroup out-of-memory handler.",
                        count, step.text)
            : xasprintf(
                  "error: Detected %" PRIu64
                  " oom_kill event%s in StepId=%s. Some of the step tasks have been OOM Killed.",
                  count, count == 1 ? "" : "s", step.text));
}

static void tell_of_task(struct shepherd *shepherd, uint32_t index, char *what)
{
    const struct task_facts *task = &shepherd->facts.tasks[index];
    uint32_t rank = task->global_id + shepherd->spec.stream.label_offset;
    write_as_stock(shepherd, xasprintf("task %u (%d) %s", rank, task->start.pid, what));
    free(what);
}

static char *describe_end(const struct task_ended *end)
{
    if (end->source == SOURCE_LOST)
        return xstrdup("is gone, and its exit status is lost.");
    if (WIFEXITED(end->status))
        return xasprintf("exited with exit code %d.", WEXITSTATUS(end->status));
    return xasprintf("exited. Killed by signal %d%s.", WTERMSIG(end->status),
                     WCOREDUMP(end->status) ? " (core dumped)" : "");
}

/* A rerun may truncate the file, so each run says where it stands. */
static void tell_of_rerun(struct shepherd *shepherd)
{
    const struct accepted *accepted = &shepherd->facts.accepted;
    if (accepted->id.step != STEP_BATCH || !accepted->id.restart || !accepted->retry.most_mib)
        return;
    AUTO_FREE char *line =
        xasprintf("drover: job %u: run %u has %s on this node, and DROVER_OOM_RETRY goes up to %s",
                  accepted->id.job, accepted->id.restart + 1, text_size(accepted->job_memory).text,
                  text_size(accepted->retry.most_mib * MIB).text);
    notice_write(shepherd, line);
}

void notice_record(struct shepherd *shepherd, const struct record *record)
{
    uint32_t level = shepherd->spec.log_level;
    if (record->type == RECORD_TASK_STARTED)
        tell_of_rerun(shepherd);
    if (level < SLURM_LOG_VERBOSE)
        return;
    if (record->type == RECORD_TASK_STARTED && shepherd->facts.tasks_started == 1)
        write_as_stock(shepherd, xasprintf("debug levels are stderr='%s'",
                                           level == SLURM_LOG_VERBOSE ? "verbose"
                                           : level == SLURM_LOG_DEBUG ? "debug"
                                                                      : "debug2"));
    if (record->type == RECORD_TASK_STARTED)
        tell_of_task(shepherd, record->task_started.task,
                     xasprintf("started %s", text_time(record->time_us / 1000000).text));
    else if (record->type == RECORD_TASK_ENDED)
        tell_of_task(shepherd, record->task_ended.task, describe_end(&record->task_ended));
    else if (level >= SLURM_LOG_DEBUG)
        write_as_stock(shepherd, xasprintf("debug:  recorded %s", record_name(record->type)));
}
