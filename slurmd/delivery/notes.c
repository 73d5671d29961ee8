#include "slurmd/delivery/notes.h"

#include "common/alloc.h"
#include "common/log.h"
#include "slurmd/conf/node.h"

#include <string.h>

/* A released format: the run from 1, the runs handed back, and those of them that had started. */
#define TALLY_START "[tally="
#define TALLY TALLY_START "%u,%u,%u]"

static const char *const causes[] = {
    [LOSS_REQUEUED] = "was stopped for a requeue that the controller forgot",
    [LOSS_NODE_OOM] = "lost a process when the node ran out of memory",
    [LOSS_OWN_OOM] = "was killed at its memory limit, and is to get more",
    [LOSS_NOT_LAUNCHED] = "could not be launched",
    [LOSS_NOT_STARTED] = "was orphaned before it started",
    [LOSS_REBOOT] = "was orphaned by a reboot",
    [LOSS_SHUTDOWN] = "was ended by a shutdown",
    [LOSS_NO_STATUS] = "was orphaned with no exit status",
};

static const char *const outcomes[] = {
    [ORPHAN_RUN_SOON] = "requeued to run again at once",
    [ORPHAN_RUN_LATER] = "requeued with the usual delay",
    [ORPHAN_HOLD_BY_POLICY] = "held, by OrphanPolicy",
    [ORPHAN_GIVE_UP] = "held, since OrphanRetries is used up",
    [ORPHAN_LET_FAIL] = "not requeued",
};

void notes_read(struct view *view)
{
    for (const char *at = view->comment; at && (at = strstr(at, TALLY_START)); at++) {
        uint32_t run;
        struct tally tally;
        if (sscanf(at, TALLY, &run, &tally.all, &tally.ran) != 3)
            continue;
        view->noted_run = run;
        view->tally = tally;
    }
}

char *notes_add(const char *comment, const struct action *action)
{
    const struct run_name *name = &action->run->state.name;
    struct step_id id = { name->job, name->restart, action->report->end.step };
    const char *cause = causes[action->report->loss], *outcome = outcomes[action->orphan];
    log_warning("%s %s: %s", step_id_title(id).text, cause, outcome);
    comment = comment ?: "";
    if (comment[strspn(comment, " \t\n")] == '{') /* a site's JSON, which a note would break */
        return NULL;
    AUTO_FREE char *place = id.step == STEP_BATCH
                                ? xstrdup(node.name)
                                : xasprintf("%s, in step %u,", node.name, id.step);
    return xasprintf("%s%sdrover: run %u on %s %s: %s " TALLY, comment, *comment ? "; " : "",
                     id.restart + 1, place, cause, outcome, id.restart + 1, action->tally.all,
                     action->tally.ran);
}
