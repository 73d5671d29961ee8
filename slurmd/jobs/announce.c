#include "slurmd/jobs/announce.h"

#include "slurmd/conf/node.h"
#include "stepd/shared/stock_words.h"

#include <signal.h>
#include <time.h>

void announce(struct step *step, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *line = stock_line(&step->facts.accepted, "error: %s", text);
    step_notice(step, line);
}

static const char *cause_of(int why, enum dialect release)
{
    bool names_signals = release >= V25_05;
    switch (why) {
    case PSEUDO_TIME_LIMIT:
        return " DUE TO TIME LIMIT";
    case PSEUDO_PREEMPTED:
        return " DUE TO PREEMPTION";
    case PSEUDO_REQUEUED:
        return " DUE TO JOB REQUEUE";
    case PSEUDO_NODE_FAIL:
        return " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS";
    case PSEUDO_TERM_KILL:
        return names_signals ? " DUE TO TASK FAILURE" : "";
    case SIGTERM:
        return names_signals ? " DUE to SIGNAL Terminated" : "";
    case SIGKILL:
        return names_signals ? " DUE to SIGNAL Killed" : "";
    default:
        return "";
    }
}

void announce_end(struct step *step, int why, const char *details)
{
    /* One node speaks for a step. */
    if (step->end_announced || step->facts.placement.node_rank > 0 ||
        facts_tasks_over(&step->facts))
        return;
    struct phrase when = text_time(time(NULL));
    const struct accepted *accepted = &step->facts.accepted;
    AUTO_FREE char *who =
        step->id.step == STEP_BATCH
            ? xasprintf("JOB %u", step->id.job)
            : xasprintf("STEP %s", stock_step_name(accepted, &step->facts.placement).text);
    if (why == PSEUDO_MEMORY_FAULT)
        announce(step, "*** %s ON %s UNCORRECTABLE MEMORY ERROR AT %s ***", who, node.name,
                 when.text);
    else if (why == PSEUDO_FAILURE)
        announce(step, "*** %s ON %s FAILED (non-zero exit code or other failure mode) ***", who,
                 node.name);
    else
        announce(step, "*** %s ON %s CANCELLED AT %s%s ***", who, node.name, when.text,
                 cause_of(why, accepted->release));
    if (details)
        announce(step, "*** REASON: %s ***", details);
    step->end_announced = why != PSEUDO_MEMORY_FAULT;
}
