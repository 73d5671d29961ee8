#include "slurmd/jobs/launch_faults.h"

#include "slurmd/controller/drain.h"
#include "stepd/shared/verdict.h"

#include <string.h>

enum {
    MAX_IN_A_ROW = 3
};

static unsigned in_a_row;

/* A user can signal a task at its gate, and the controller can give up on a reply. */
static const char *fault_of_node(const struct facts *facts)
{
    const struct launch_failed *failure = facts->failure;
    if (!failure)
        return facts->incidents[INCIDENT_DAEMON_WATCHES] && facts->incidents[INCIDENT_SHEPHERD_DIED]
                   ? "no shepherd will start; see the log"
                   : NULL;
    bool is_own = strcmp(failure->stage, "gate") != 0 && strcmp(failure->stage, "reply") != 0;
    return failure->fault == FAULT_NODE && is_own ? failure->text : NULL;
}

/* Only scripts count: a user decides how wide a step of srun's is, and how many there are. */
void launch_faults_note_record(const struct step *step, const struct record *record)
{
    if (step->id.step != STEP_BATCH)
        return;
    if (record->type == RECORD_TASK_STARTED)
        in_a_row = 0;
    const char *cause = record->type == RECORD_RESULT && !step->facts.tasks_started
                            ? fault_of_node(&step->facts)
                            : NULL;
    bool is_plugins = step->facts.failure && strcmp(step->facts.failure->stage, STAGE_PLUGINS) == 0;
    if (!cause || (++in_a_row < MAX_IN_A_ROW && !is_plugins)) /* as in stock, once is enough */
        return;
    in_a_row = 0;
    AUTO_FREE char *reason = xasprintf("drover: cannot launch jobs: %s", cause);
    drain_node(reason);
}
