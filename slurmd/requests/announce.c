#include "slurmd/requests/announce.h"

#include "slurmd/node.h"

#include <time.h>

void announce(struct step *step, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    char safe[2048];
    AUTO_FREE char *line = xasprintf("slurmstepd: error: %s", text_escape(safe, sizeof safe, text));
    step_notice(step, line);
}

static const char *cause_of(int why)
{
    switch (why) {
    case PSEUDO_TIME_LIMIT:
        return " DUE TO TIME LIMIT";
    case PSEUDO_PREEMPTED:
        return " DUE TO PREEMPTION";
    case PSEUDO_REQUEUED:
        return " DUE TO JOB REQUEUE";
    case PSEUDO_NODE_FAIL:
        return " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS";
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
    char when[32];
    strftime(when, sizeof when, "%FT%T", localtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
    AUTO_FREE char *who = step->id.step == STEP_BATCH ? xasprintf("JOB %u", step->id.job)
                                                      : xasprintf("STEP %u.%s", step->id.job,
                                                                  step_label(step->id.step).text);
    if (why == PSEUDO_MEMORY_FAULT)
        announce(step, "*** %s ON %s UNCORRECTABLE MEMORY ERROR AT %s ***", who, node.name, when);
    else if (why == PSEUDO_FAILURE)
        announce(step, "*** %s ON %s FAILED (non-zero exit code or other failure mode) ***", who,
                 node.name);
    else
        announce(step, "*** %s ON %s CANCELLED AT %s%s ***", who, node.name, when, cause_of(why));
    if (details)
        announce(step, "*** REASON: %s ***", details);
    step->end_announced = why != PSEUDO_MEMORY_FAULT;
}
