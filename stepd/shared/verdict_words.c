#include "stepd/shared/verdict_words.h"

#include "common/alloc.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_COMPLETED] = "completed",         [VERDICT_FAILED] = "failed",
        [VERDICT_SIGNALED] = "signaled",           [VERDICT_OOM] = "oom",
        [VERDICT_CANCELLED] = "cancelled",         [VERDICT_TIMEOUT] = "timeout",
        [VERDICT_LAUNCH_FAILED] = "launch_failed", [VERDICT_ORPHANED] = "orphaned",
    };
    return verdict && verdict < COUNT_OF(names) ? names[verdict] : "unknown";
}

const char *oom_cause_name(enum oom_cause cause)
{
    static const char *const names[] = { "unknown", "step", "job", "parent", "node" };
    return names[cause < COUNT_OF(names) ? cause : OOM_CAUSE_UNKNOWN];
}

uint64_t oom_cause_limit(const struct facts *facts, enum oom_cause cause)
{
    return cause == OOM_CAUSE_JOB ? facts->accepted.job_memory : facts_memory_limit(facts);
}

static char *describe_cause(const struct facts *facts, enum oom_cause cause)
{
    uint64_t limit = oom_cause_limit(facts, cause);
    const char *whose = cause == OOM_CAUSE_JOB ? "job" : "step";
    switch (cause) {
    case OOM_CAUSE_STEP:
    case OOM_CAUSE_JOB:
        if (!limit)
            return xasprintf("the %s reached its memory limit", whose);
        return xasprintf("the %s reached its %s memory limit", whose, text_size(limit).text);
    case OOM_CAUSE_PARENT:
        return xstrdup("a cgroup above the job's reached its memory limit");
    case OOM_CAUSE_NODE:
        return xstrdup("the node ran out of memory");
    default:
        if (!limit)
            return xstrdup("out of memory");
        return xasprintf("out of memory (the limit is %s)", text_size(limit).text);
    }
}

char *oom_kill_describe(const struct facts *facts, const struct oom_kill *kill)
{
    AUTO_FREE char *cause = describe_cause(facts, kill->cause);
    if (!kill->pid)
        return xasprintf("the kernel killed a process: %s", cause);
    char comm[4 * sizeof kill->comm];
    return xasprintf("the kernel killed %s (pid %d, %s resident): %s",
                     text_escape(comm, sizeof comm, kill->comm), kill->pid,
                     text_size(kill->resident).text, cause);
}
