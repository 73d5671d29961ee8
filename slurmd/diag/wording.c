#include "slurmd/diag/wording.h"

#include "common/alloc.h"
#include "stepd/shared/verdict.h"
#include "stepd/shared/verdict_words.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#define LOOK_UP(table, index)                                                                      \
    ((index) < COUNT_OF(table) && (table)[index].name                                              \
         ? (table)[index]                                                                          \
         : (struct words){ "unknown", "something happened that this release has no words for" })

struct words incident_words(enum incident_kind kind)
{
    static const struct words table[] = {
        [INCIDENT_SHEPHERD_DIED] = { "shepherd_died", "its shepherd died" },
        [INCIDENT_SHEPHERD_SILENT] = { "shepherd_silent",
                                       "its shepherd stopped answering, and was replaced" },
        [INCIDENT_DAEMON_WATCHES] = { "daemon_watches",
                                      "no shepherd would stay, so the daemon watched it itself" },
        [INCIDENT_DAEMON_RESTARTED] = { "daemon_restarted",
                                        "the daemon restarted, and took it up again" },
        [INCIDENT_REBOOT] = { "reboot", "the node rebooted" },
        [INCIDENT_SHUTDOWN] = { "shutdown", "its shepherd got SIGTERM, as at a shutdown" },
        [INCIDENT_JOURNAL_LOST] = { "journal_lost", "its journal was lost or damaged" },
        [INCIDENT_STREAM_BROKEN] = { "stream_broken", "its input and output to srun broke off" },
        [INCIDENT_UNKILLABLE] = { "unkillable",
                                  "a process outlasted SIGKILL, so the node was drained" },
        [INCIDENT_PROLOG_FAILED] = { "prolog_failed",
                                     "the node's prolog failed, so the node was drained" },
        [INCIDENT_HOST_DIED] = { "host_died", "the host of its plugins died" },
        [INCIDENT_HOST_HUNG] = { "host_hung", "the host of its plugins was killed for hanging" },
        [INCIDENT_RESENT] = { "resent", "the controller forgot its result, which was sent again" },
    };
    return LOOK_UP(table, kind);
}

struct words stop_words(enum stop_reason reason)
{
    static const struct words table[] = {
        [STOP_CANCEL] = { "cancel", "it was cancelled" },
        [STOP_TIME_LIMIT] = { "time_limit", "it reached its time limit" },
        [STOP_PREEMPT] = { "preempt", "it was preempted by another job" },
        [STOP_PREEMPT_AND_REQUEUE] = { "preempt", "it was preempted by another job, to run again" },
        [STOP_REQUEUE] = { "requeue", "it was stopped to be requeued" },
        [STOP_NODE_FAIL] = { "node_fail", "it was stopped because one of the job's nodes failed" },
        [STOP_ABORT] = { "abort", "it was stopped because the controller no longer knew this run" },
    };
    return LOOK_UP(table, reason);
}

struct words delivery_words(enum delivery delivery)
{
    static const struct words table[] = {
        { "pending", "the controller does not have the result yet; the node keeps trying" },
        [DELIVERY_ACKNOWLEDGED] = { "acknowledged", "the controller has the result" },
        [DELIVERY_REQUEUED] = { "requeued", "the job was requeued" },
        [DELIVERY_HELD] = { "held", "the job was requeued and held" },
        [DELIVERY_NODE_FAIL] = { "node_fail", "the job was ended as a failure of the node" },
        [DELIVERY_STALE] = { "stale", "the controller had moved on from this run, so Slurm's "
                                      "records do not show this result" },
    };
    return LOOK_UP(table, delivery);
}

static char *describe_status(int status)
{
    if (status == NO_STATUS)
        return xstrdup("left no exit status");
    if (!WIFSIGNALED(status))
        return xasprintf("exited with code %d", WEXITSTATUS(status));
    const char *name = sigdescr_np(WTERMSIG(status));
    return xasprintf("was ended by signal %d (%s)", WTERMSIG(status), name ? name : "real-time");
}

static char *describe_sender(const struct sender *sender)
{
    if (!sender)
        return xstrdup("");
    if (sender->kind != SENDER_PROCESS)
        return xstrdup(sender->kind == SENDER_ITSELF ? ", which it raised itself"
                                                     : ", from the kernel");
    char comm[4 * sizeof sender->comm];
    return xasprintf(", from %s (pid %u, user %u)", text_escape(comm, sizeof comm, sender->comm),
                     sender->pid, sender->uid);
}

static const char *describe_state(uint32_t state)
{
    switch (state) {
    case 'R':
        return "ran";
    case 'D':
        return "waited uninterruptibly";
    case 'T':
    case 't':
        return "was stopped";
    case 'Z':
        return "had ended";
    default:
        return "waited";
    }
}

char *wording_process(const struct process_snapshot *process)
{
    char comm[4 * sizeof process->comm], function[4 * sizeof process->waits_in];
    return xasprintf("%s (pid %d) %s%s%s", text_escape(comm, sizeof comm, process->comm),
                     process->pid, describe_state(process->state), *process->waits_in ? " in " : "",
                     text_escape(function, sizeof function, process->waits_in));
}

char *wording_failure(const struct facts *facts, const struct first_failure *failure)
{
    bool is_script = facts->accepted.id.step == STEP_BATCH;
    if (failure->verdict == VERDICT_OOM) {
        struct oom_kill unnamed = { .cause = facts->result.oom_cause };
        AUTO_FREE char *kill = oom_kill_describe(facts, failure->victim ?: &unnamed);
        return failure->task && !is_script ? xasprintf("in task %u, %s", failure->rank, kill)
                                           : xstrdup(kill);
    }
    AUTO_FREE char *status = describe_status(failure->status);
    AUTO_FREE char *sender = describe_sender(failure->sender);
    return is_script ? xasprintf("the script %s%s", status, sender)
                     : xasprintf("task %u %s%s", failure->rank, status, sender);
}

/* Slurm cancels the rest of a step for a task that fails, under MPI or --kill-on-bad-exit. */
static char *summarize_stop(const struct facts *facts, const char *status)
{
    struct first_failure first = first_failure_of(facts);
    if (facts->incidents[INCIDENT_PROLOG_FAILED] && !facts->tasks_started)
        return xstrdup("it never started, since the node's prolog failed");
    if (!first.time_us || facts->stop.reason != STOP_CANCEL)
        return xasprintf("%s; it %s", stop_words(facts->stop.reason).text, status);
    AUTO_FREE char *failure = wording_failure(facts, &first);
    return xasprintf("%s, and the step was stopped", failure);
}

static bool was_retried(const struct facts *facts)
{
    return facts->delivery == DELIVERY_REQUEUED &&
           result_earns_retry(&facts->accepted, &facts->result);
}

static char *summarize_oom(const struct facts *facts, const char *status)
{
    AUTO_FREE char *retry = was_retried(facts)
                                ? xasprintf(", and the job was requeued to run with %s",
                                            text_size(facts->accepted.retry.next_mib * MIB).text)
                                : xstrdup("");
    return xasprintf("the kernel killed %" PRIu64 " of its processes for memory; it %s%s",
                     facts->oom_kills, status, retry);
}

static char *summarize_unfinished(const struct facts *facts)
{
    if (facts->stop_us)
        return xasprintf("%s, and is being stopped", stop_words(facts->stop.reason).text);
    if (facts->accepted.task_count && !facts->tasks_started)
        return xstrdup("it is being launched");
    return xstrdup("it is still running");
}

char *wording_summary(const struct facts *facts)
{
    if (!facts->result_us)
        return summarize_unfinished(facts);
    AUTO_FREE char *status = describe_status(facts->result.status);
    switch (facts->result.verdict) {
    case VERDICT_OOM:
        return summarize_oom(facts, status);
    case VERDICT_CANCELLED:
    case VERDICT_TIMEOUT:
        return summarize_stop(facts, status);
    case VERDICT_LAUNCH_FAILED:
        return xasprintf("it could not be started: %s",
                         facts->failure ? facts->failure->text : "the cause is lost");
    case VERDICT_ORPHANED:
        return xstrdup(facts->incidents[INCIDENT_REBOOT]
                           ? "the node rebooted before it had a result"
                           : "its tasks are gone, and nobody could collect their exit status");
    default:
        return xasprintf("it %s", status);
    }
}

/* As --mem takes it, rounded up. */
static struct phrase memory_option(uint64_t bytes)
{
    struct phrase option;
    uint64_t unit = bytes >= 4 * GIB || bytes % GIB == 0 ? GIB : MIB;
    snprintf(option.text, sizeof option.text, "--mem=%" PRIu64 "%c", howmany(bytes, unit),
             unit == GIB ? 'G' : 'M');
    return option;
}

static char *advise_on_oom(const struct facts *facts)
{
    const struct accepted *accepted = &facts->accepted;
    enum oom_cause cause = facts->result.oom_cause;
    uint64_t limit = oom_cause_limit(facts, cause);
    if (cause == OOM_CAUSE_NODE || cause == OOM_CAUSE_PARENT || !limit)
        return xstrdup("The memory that ran out was not the job's own allowance, so asking for "
                       "more may not help. Run it again, and tell the node's administrator.");
    if (cause == OOM_CAUSE_UNKNOWN && !facts->result.reached_limit)
        return xstrdup("It never reached its own limit, so the node itself may have run short. "
                       "Run it again, and tell the node's administrator.");
    if (facts->fill.shared > limit / 2)
        return xasprintf("Files in tmpfs, such as /dev/shm, and shared memory filled %s of the "
                         "limit, and the kernel cannot take those back. Keep them on a disk, or "
                         "try %s.",
                         text_size(facts->fill.shared).text, memory_option(2 * limit).text);
    return xasprintf("It needs more than %s; the kill hides how much more. Try %s%s, then see "
                     "that run's peak.",
                     text_size(limit).text, memory_option(2 * limit).text,
                     limit < accepted->job_memory ? " for the step" : "");
}

char *wording_less_memory(uint64_t peak, uint64_t limit, bool is_of_one_node)
{
    if (limit < GIB || !peak || peak > limit / 4)
        return NULL;
    return xasprintf("%s%s would do, and may start sooner.", is_of_one_node ? "On this node, " : "",
                     memory_option(roundup(peak + peak / 2, 64 * MIB)).text);
}

static const char *advise_on_failure(const struct facts *facts)
{
    const struct result *result = &facts->result;
    struct first_failure first = first_failure_of(facts);
    bool has_failed = first.time_us && first.verdict != VERDICT_OOM;
    int status = has_failed ? first.status : result->status;
    switch (has_failed ? first.verdict : result->verdict) {
    case VERDICT_COMPLETED:
        return result->reached_limit
                   ? "Nothing to fix. At the limit the kernel took memory back, such as page "
                     "cache, and killed nothing. More memory might only make it faster."
                   : NULL;
    case VERDICT_FAILED:
    case VERDICT_SIGNALED:
        if (first.sender && first.sender->kind == SENDER_PROCESS)
            return "Another process sent the signal, not the kernel. Find out why that one did.";
        if (!facts->oom_kills && (status == SIGKILL || status == W_EXITCODE(128 + SIGKILL, 0)))
            return "This looks like an OOM kill, but the kernel killed nothing in this step for "
                   "memory. Look for who sent SIGKILL, or returned 137.";
        return "The program's own output should say more.";
    case VERDICT_TIMEOUT:
        return "Ask for more time with --time.";
    case VERDICT_LAUNCH_FAILED:
        if (result->fault == FAULT_USER)
            return "Correct the path, permission or option named above, and submit it again.";
        return "The fault is the node's, not the job's. `drover doctor` may find it.";
    case VERDICT_ORPHANED:
        return "The fault is the node's, not the job's. The work may have been done in part or "
               "in full, so check its output.";
    default:
        return NULL;
    }
}

char *wording_advice(const struct facts *facts)
{
    if (facts->delivery == DELIVERY_HELD)
        return xasprintf("Once the cause is dealt with: scontrol release %u",
                         facts->accepted.id.job);
    if (was_retried(facts))
        return xstrdup("It runs again with more memory. If it waits or is held, that is more than "
                       "you may have: `squeue` gives the reason.");
    if (facts->result.verdict == VERDICT_OOM)
        return advise_on_oom(facts);
    if (facts->incidents[INCIDENT_STREAM_BROKEN])
        return xstrdup("The fault is the node's, not the job's: it lost the connection to srun. "
                       "Output may be missing, and a task that wrote more got SIGPIPE.");
    if (facts->incidents[INCIDENT_PROLOG_FAILED])
        return xstrdup("The fault is the node's, not the job's. If the job is now held, `scontrol "
                       "release` lets it run on another node.");
    const char *advice = advise_on_failure(facts);
    return xstrdup_if(advice);
}
