#include "slurmd/jobs/step.h"

#include "common/loop.h"
#include "proto/hostlist.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/launch_faults.h"
#include "slurmd/jobs/shepherd_link.h"
#include "stepd/shared/spec.h"

#include <utlist.h>

enum {
    MAX_WAITING_NOTICES = 16
};
static const int64_t FRESH_RESULT_US = 1000000;

struct step_watchers step_watchers;

static size_t count;
static uint64_t descriptors;

/* For the shepherd, its stream, socket and limit; for each task its pidfd, pipes and files. */
static uint64_t descriptors_of(const struct step *step)
{
    uint64_t tasks = step->facts.accepted.task_count;
    return step->id.step == STEP_BATCH ? 5 + tasks : 11 + 6 * tasks;
}

uint64_t step_descriptors(void)
{
    return descriptors;
}

size_t step_count(void)
{
    return count;
}

struct slurm_step slurm_id_of(const struct facts *facts)
{
    struct slurm_step id = slurm_step_of(facts->accepted.id.job, facts->accepted.id.step);
    id.run = facts->accepted.run;
    if (facts->placement.node_count)
        id.het_component = facts->placement.het_component;
    return id;
}

struct slurm_step step_slurm_id(const struct step *step)
{
    return slurm_id_of(&step->facts);
}

char *step_spec_path(struct step_id id)
{
    return spec_path(node.run_dir, step_id_name(id).text);
}

void step_poke(struct step *step)
{
    ev_feed_event(main_loop(), &step->poke, EV_TIMER);
}

static bool add(struct step *step, struct record *record)
{
    if (!facts_add(&step->facts, record))
        return false;
    step_watchers.note_record(step, record);
    /* Whatever kept the result from the daemon may have kept the run's end from it too. */
    if (record->type == RECORD_RESULT && wall_clock_us() - record->time_us > FRESH_RESULT_US) {
        step->launched_in = 0;
        driver_doubt_job(&driver, &step->job->local);
    }
    supervisor_notice_record(step, record);
    launch_faults_note_record(step, record);
    step_poke(step);
    job_poke(step->job);
    return true;
}

void step_learn(struct step *step, struct record *record)
{
    add(step, record);
}

void step_record(struct step *step, struct record *record)
{
    if (!add(step, record))
        return;
    step->merge_due = true;
    channel_send_records(&step->supervisor.channel, (const uint8_t *)record,
                         RECORD_HEADER_SIZE + record->size);
}

void step_mark_task(struct step *step, uint32_t task, enum task_mark_kind kind)
{
    step_record(step, &(struct record){ .type = RECORD_TASK_MARK, .task_mark = { task, kind } });
}

void step_reach(struct step *step, enum milestone milestone)
{
    step_record(step, &(struct record){ .type = RECORD_PROGRESS, .progress = { milestone } });
}

void step_incident(struct step *step, enum incident_kind kind)
{
    step_record(step, &(struct record){ .type = RECORD_INCIDENT,
                                        .incident = { kind, step->facts.incidents[kind] + 1 } });
}

void step_fail_launch(struct step *step, enum fault fault, const char *stage, const struct err *err)
{
    struct record record = record_of_failure(fault, stage, err);
    step_record(step, &record);
}

void step_stop(struct step *step, enum stop_reason reason, enum stop_force force)
{
    struct err ignored;
    if (!step->facts.result_us && (reason == STOP_ABORT || step_run_is_over(step)))
        cgroup_freeze_job(step->id, false, &ignored); /* a suspended job could not even die */
    if (!facts_finished(&step->facts))
        step_record(step, &(struct record){ .type = RECORD_STOP, .stop = { reason, force } });
    step_poke(step); /* the job's end also cuts short a wait for other nodes */
}

void step_notice(struct step *step, const char *line)
{
    if (step->facts.result_us || step->notices.count == MAX_WAITING_NOTICES)
        return;
    strv_take(&step->notices, xstrndup(line, MIN(strlen(line), CONTROL_MAX_BYTES)));
    link_pass_notices(step);
}

struct step *step_find(struct step_id id)
{
    const struct job *job = job_find(id.job);
    return job ? job_find_step(job, id.restart, id.step) : NULL;
}

bool step_is_past(const struct step *step)
{
    return run_is_past(&step->job->local, step->run);
}

bool step_run_is_over(const struct step *step)
{
    return step->run->state.is_over;
}

struct report step_report_of(const struct step *step, enum report_kind kind)
{
    return (struct report){ .kind = kind,
                            .end = { step->id.step, step_slurm_id(step).het_component,
                                     step->facts.accepted.credential_time },
                            .is_unwanted = facts_aborted(&step->facts),
                            .step_seen_in = step->launched_in };
}

void step_report(struct step *step, const struct report *report)
{
    driver_report(&driver, &step->job->local, step->run, report);
}

void step_cancel_everywhere(struct step *step, uint32_t leader, int number, uint16_t flags)
{
    struct report cancel = step_report_of(step, REPORT_CANCEL);
    cancel.leader = leader;
    cancel.signal = number;
    cancel.flags = flags;
    step_report(step, &cancel);
}

static void on_poke(UNUSED struct ev_loop *loop, ev_timer *poke, UNUSED int events)
{
    step_watchers.advance(CONTAINER_OF(poke, struct step, poke));
}

static void record_for_srun(struct srun_link *srun, struct record *record)
{
    step_record(CONTAINER_OF(srun, struct step, srun), record);
}

static void poke_for_srun(struct srun_link *srun)
{
    step_poke(CONTAINER_OF(srun, struct step, srun));
}

struct step *step_new(struct facts *facts, struct run *run)
{
    struct step *step = NEW(struct step);
    step->id = facts->accepted.id;
    step->facts = *facts;
    *facts = (struct facts){ 0 };
    step->job = job_get(step->id.job);
    step->run = run;
    step->accepted_in = driver.world.epoch;
    run->users++;
    ev_init(&step->poke, on_poke);
    step->srun = (struct srun_link){ &step->facts, record_for_srun, poke_for_srun };
    supervisor_init(step);
    DL_APPEND(step->job->steps, step);
    count++;
    step->descriptors = descriptors_of(step);
    descriptors += step->descriptors;
    struct report running = step_report_of(step, REPORT_RUNNING);
    if (!step->facts.delivered_us)
        step_report(step, &running);
    return step;
}

void step_release_descriptors(struct step *step)
{
    descriptors -= step->descriptors;
    step->descriptors = 0;
}

void step_free(struct step *step)
{
    ev_timer_stop(main_loop(), &step->poke);
    DL_DELETE(step->job->steps, step);
    step->run->users--;
    driver_poke(&driver, &step->job->local);
    job_poke(step->job);
    strv_clear(&step->notices);
    strv_clear(&step->nodes);
    strv_clear(&step->peers);
    facts_clear(&step->facts);
    free(step);
    count--;
}

void step_read_nodes(struct step *step)
{
    if (step->nodes.count)
        return;
    struct step_spec spec = { 0 };
    struct err gone;
    AUTO_FREE char *path = step_spec_path(step->id);
    if (spec_read(&spec, path, &gone) == 0 &&
        hostlist_expand(spec.nodes, &step->nodes, &gone) == 0) {
        strv_clear(&step->peers);
        step->peers = spec.peers;
        spec.peers = (struct strv){ 0 };
    }
    spec_clear(&spec);
}
