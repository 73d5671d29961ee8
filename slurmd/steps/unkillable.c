#include "slurmd/steps/unkillable.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"
#include "slurmd/controller/drain.h"
#include "slurmd/jobs/announce.h"
#include "slurmd/jobs/job.h"
#include "slurmd/scripts/programs.h"
#include "stepd/shared/evidence.h"
#include "stepd/shared/verdict.h"

#include <signal.h>

enum {
    LAST_KILL_SECONDS = 10
};

static uint32_t unkillable_timeout(void)
{
    return conf_unkillable_timeout(node.conf, controller_dialect());
}

static void drain_for_processes(struct step *step)
{
    struct evidence stuck = evidence_of_unkillable(&step->facts);
    for (size_t i = 0; i < stuck.count; i++)
        step_record(step, &stuck.records[i]);
    free(stuck.records);
    drain_while_stuck(true);
}

/* The result goes out with what is known, and the node leaves service with the process in it. */
static void on_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct step *step = CONTAINER_OF(timer, struct step, unkillable);
    struct cgroup_usage usage = { 0 };
    struct err err;
    AUTO_FREE pid_t *pids = NULL;
    if (step->facts.result_us)
        return;
    ssize_t left = cgroup_members(step->id, &pids, &err);
    if (left == 0) { /* the shepherd may be unable to see the end */
        if (ending_needs_only_kills(&step->facts))
            ending_start(&step->supervisor.ending);
        return;
    }
    step->had_last_kill &= !cgroup_job_may_be_frozen(step->id);
    /* A task epilog starts after the kill, and a suspended job cannot die until it is resumed. */
    if (!step->had_last_kill) {
        step->had_last_kill = !cgroup_job_may_be_frozen(step->id);
        cgroup_signal(step->id, SIGKILL);
        timer_set(timer, MIN(1 + unkillable_timeout(), LAST_KILL_SECONDS));
        return;
    }
    announce(step, "*** %s ON %s IS NOT ENDING WITH SIGNALS ***", step_id_title(step->id).text,
             node.name);
    step_incident(step, INCIDENT_UNKILLABLE);
    programs_report_unkillable(step->id);
    if (left < 0)
        drain_node_for(&err);
    else
        drain_for_processes(step);
    cgroup_read_usage(step->id, &usage, &err);
    step_record(step, &(struct record){ .type = RECORD_RESULT,
                                        .result = verdict_of(&step->facts, &usage) });
}

void unkillable_advance(struct step *step)
{
    const struct facts *facts = &step->facts;
    if (facts->result_us) {
        ev_timer_stop(main_loop(), &step->unkillable);
    } else if (!ev_is_active(&step->unkillable) &&
               (facts->stop_us || ending_needs_only_kills(facts))) {
        uint32_t grace = facts->stop.force == FORCE_TERM ? facts->accepted.kill_wait : 0;
        ev_init(&step->unkillable, on_timeout);
        timer_set(&step->unkillable, 1 + grace + unkillable_timeout());
    }
}

void unkillable_note_clean_up(const struct step *cleaned)
{
    if (!cleaned->facts.incidents[INCIDENT_UNKILLABLE])
        return;
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (step->facts.incidents[INCIDENT_UNKILLABLE] && !step->cleaned_up)
                return;
    drain_while_stuck(false);
}
