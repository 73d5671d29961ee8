#include "slurmd/jobs/narrate.h"

#include "common/log.h"
#include "stepd/verdict.h"

#include <sys/wait.h>

const char *incident_text(enum incident_kind kind)
{
    static const char *const texts[INCIDENT_KIND_END] = {
        [INCIDENT_SHEPHERD_DIED] = "its shepherd died",
        [INCIDENT_SHEPHERD_SILENT] = "its shepherd stopped answering, and was replaced",
        [INCIDENT_DAEMON_WATCHES] = "no shepherd would stay, so the daemon watched it itself",
        [INCIDENT_DAEMON_RESTARTED] = "the daemon restarted, and took it up again",
        [INCIDENT_REBOOT] = "the node rebooted",
        [INCIDENT_JOURNAL_LOST] = "its journal was lost or damaged",
        [INCIDENT_STREAM_BROKEN] = "its stdio to srun broke, by the node's fault",
        [INCIDENT_RESENT] = "the controller forgot its result, which was sent again",
    };
    return kind < INCIDENT_KIND_END && texts[kind] ? texts[kind] : "something unknown befell it";
}

static void narrate_result(const char *title, const struct result *result)
{
    const char *verdict = verdict_name(result->verdict);
    if (result->status == NO_STATUS)
        log_info("%s: %s, with no exit status", title, verdict);
    else if (WIFSIGNALED(result->status))
        log_info("%s: %s, by signal %d", title, verdict, WTERMSIG(result->status));
    else
        log_info("%s: %s, with exit code %d", title, verdict, WEXITSTATUS(result->status));
}

void narrate(const struct step *step, const struct record *record)
{
    struct phrase title = step_id_title(step->id);
    AUTO_FREE char *text = NULL;
    switch (record->type) {
    case RECORD_TASK_STARTED:
        if (step->facts.tasks_started == 1)
            log_info("%s: started for user %u, as pid %d", title.text, step->facts.accepted.uid,
                     record->task_started.pid);
        break;
    case RECORD_LAUNCH_FAILED:
        log_at(record->launch_failed.fault == FAULT_USER ? LEVEL_INFO : LEVEL_ERROR,
               "%s: the launch failed at stage %s: %s", title.text, record->launch_failed.stage,
               record->launch_failed.text);
        break;
    case RECORD_OOM_KILL:
        text = oom_kill_describe(&step->facts, &record->oom_kill);
        log_warning("%s: %s", title.text, text);
        break;
    case RECORD_INCIDENT:
        log_warning("%s: %s", title.text, incident_text(record->incident.kind));
        break;
    case RECORD_RESULT:
        narrate_result(title.text, &record->result);
        break;
    default:
        log_debug("%s: %s", title.text, record_name(record->type));
    }
}
