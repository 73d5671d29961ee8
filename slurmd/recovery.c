#include "slurmd/recovery.h"

#include "common/crashpoint.h"
#include "common/file.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/tres.h"
#include "slurmd/delivery/migration.h"
#include "slurmd/delivery/run_file.h"
#include "slurmd/jobs/collect.h"
#include "slurmd/jobs/history.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/merge.h"
#include "slurmd/jobs/shepherd_link.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/jobs/stand_in.h"
#include "slurmd/jobs/suspension.h"
#include "slurmd/mpi/mpi.h"
#include "slurmd/steps/x11.h"
#include "stepd/shared/journal.h"
#include "stepd/shared/shutdown.h"
#include "stepd/shared/spec.h"
#include "stepd/shared/verdict.h"

#include <string.h>

/* With nothing on disk, the kernel still knows the step's name and its tasks. */
static struct record make_up_acceptance(struct step_id id)
{
    struct record record = { .type = RECORD_ACCEPTED,
                             .accepted = { id, .array_task = NOT_IN_ARRAY,
                                           .kill_wait = node.conf->kill_wait } };
    struct witness_task seen;
    while (witness_task(id, record.accepted.task_count, &seen) > 0)
        record.accepted.task_count++;
    record.accepted.task_count = MAX(record.accepted.task_count, id.step != STEP_EXTERN);
    text_copy(record.accepted.boot_id, sizeof record.accepted.boot_id, node.boot_id);
    return record;
}

static void restore_acceptance(struct step_id id, struct facts *facts)
{
    struct err ignored;
    struct step_spec spec = { 0 };
    AUTO_FREE char *path = step_spec_path(id);
    if (spec_read(&spec, path, &ignored) < 0) {
        spec_clear(&spec);
        if (facts->accepted_us)
            return;
        spec.accepted = make_up_acceptance(id);
    }
    spec_to_facts(&spec, facts);
    spec_clear(&spec);
}

/* No pid, cgroup or witness of the last boot means anything now. */
static void conclude_after_reboot(struct step *step)
{
    step_incident(step, INCIDENT_REBOOT);
    step_record(
        step, &(struct record){ .type = RECORD_RESULT,
                                .result = verdict_of(&step->facts, &(struct cgroup_usage){ 0 }) });
}

/* After a long absence the controller has given the job to another node. */
static bool may_still_launch(const struct step *step)
{
    uint32_t timeout = node.conf->slurmd_timeout;
    bool recent = !timeout || wall_clock_us() - step->facts.accepted_us < timeout * INT64_C(500000);
    return !step->facts.result_us && link_never_launched(step) &&
           (recent || !job_scripts_let_start(step->job));
}

/* A step that has lost its description has most likely ended, and only its journal has the result.
 */
static bool may_hide_a_result(struct step_id id, const struct err *unread)
{
    AUTO_FREE char *description = step_spec_path(id);
    bool is_no_journal = unread->code == EISDIR || unread->code == EFBIG;
    return !is_no_journal && file_is_missing(description);
}

static struct run *run_of(const struct facts *facts)
{
    const struct accepted *accepted = &facts->accepted;
    struct run_name name = { accepted->id.job, accepted->id.restart, accepted->run, accepted->uid };
    bool is_script = accepted->id.step == STEP_BATCH && !facts_aborted(facts);
    if (is_script) {
        name.fingerprint = accepted->fingerprint;
        name.started = accepted->credential_time;
    }
    return run_recover(&job_get(name.job)->local, &name, is_script);
}

static int recover_step(struct step_id id, struct err *err)
{
    if (step_find(id))
        return 0;
    struct facts facts = { 0 };
    AUTO_FREE char *path = spool_journal_path(id);
    int state = journal_read(path, &facts, err);
    if (state < 0 && may_hide_a_result(id, err))
        return err_wrap(err, "recover %s, which would run again without its journal",
                        step_id_title(id).text);
    if (facts.accepted_us && memcmp(&facts.accepted.id, &id, sizeof id) != 0) {
        log_error("%s is another step's journal, and is passed over", path);
        facts_clear(&facts);
        return 0;
    }
    if (!facts.accepted_us || !facts.tasks_started)
        restore_acceptance(id, &facts);

    struct step *step = step_new(&facts, run_of(&facts));
    step->phase = STEP_ACTIVE;
    merge_note_state(step, state, err);
    return 0;
}

/* The last daemon may have had no witness, as 0.1.0 had none on newer kernels. */
static void enrol_with_witness(const struct step *step)
{
    const struct facts *facts = &step->facts;
    struct witness_task seen;
    struct err err;
    if (facts->tasks_started <= facts->tasks_ended || witness_task(step->id, 0, &seen) != 0)
        return;
    int status = witness_add_step(step->id, &err);
    for (uint32_t i = 0; status == 0 && i < facts->accepted.task_count; i++) {
        const struct task_started *start = &facts->tasks[i].start;
        AUTO_CLOSE int pidfd = start->pid ? process_open(start->pid, start->start_time) : -1;
        if (pidfd >= 0 && witness_task(step->id, i, &seen) == 0)
            status = witness_add_task(step->id, i, start->pid, start->start_time, pidfd, &err);
    }
    if (status < 0)
        log_warning("%s runs unwitnessed: %s", step_id_title(step->id).text, err.text);
}

static void hold_back_rerun(struct step *step, double seconds)
{
    step->run->unsafe_until = MAX(step->run->unsafe_until, monotonic_seconds() + seconds);
}

/*
 * A dying srun cancels its step. slurm_send_addr_recv_msgs() then tries the node each second for a
 * while, and _agent_retry() once a minute for ever. The node was away for the step's age at most.
 */
static void expect_late_signal(struct step *step)
{
    const double longest_try = 10, next_try = 2, next_retry = 65; /* seconds, with some to spare */
    double age = (double)(wall_clock_us() - step->facts.accepted_us) / 1e6;
    bool is_still_tried = age >= 0 && age + 1 < MIN(node.conf->message_timeout, longest_try);
    hold_back_rerun(step, is_still_tried ? next_try : next_retry);
}

/*
 * The last daemon may have died before it answered the launch. The agent's _wdog() sees that up to
 * a second late, and then requeues whichever run the job has.
 */
static void expect_late_requeue(struct step *step)
{
    hold_back_rerun(step, 2);
}

static void resume_step(struct step *step)
{
    bool rebooted = strcmp(step->facts.accepted.boot_id, node.boot_id) != 0;
    if (step->facts.placement.reply_port && !step->facts.delivered_us)
        expect_late_signal(step);
    if (step->id.step == STEP_BATCH && !step->facts.tasks_started && !step->facts.delivered_us)
        expect_late_requeue(step);
    if (!step->facts.result_us && rebooted)
        conclude_after_reboot(step);
    else if (!step->facts.result_us)
        step_incident(step, INCIDENT_DAEMON_RESTARTED);
    else if (rebooted && !step->facts.delivered_us && shutdown_may_have_ended(&step->facts))
        step_incident(step, INCIDENT_REBOOT);
    if (!rebooted && !step->facts.result_us)
        enrol_with_witness(step);
    if (step_is_past(step))
        step_stop(step, STOP_ABORT, FORCE_KILL);
    else if (step_run_is_over(step))
        step_stop(step, STOP_CANCEL, FORCE_TERM);
    if (!rebooted && may_still_launch(step))
        step->phase = STEP_WAITING;
    else if (!rebooted)
        supervisor_resume(step);
    else if (step->facts.placement.has_stream)
        step_reach(step, MILESTONE_STREAM_CLOSED);
    step_poke(step);
    crash_point("after_recover_step", NULL);
}

static void resume_jobs(void)
{
    for (struct job *job = job_first(); job; job = job_next(job)) {
        for (struct run *run = job->local.runs; run; run = run->next)
            run->state.is_over |= run_is_past(&job->local, run);
        for (struct step *step = job->steps; step; step = step->next)
            resume_step(step);
    }
}

static int recover_folder(const char *path, struct err *err)
{
    AUTO_STRV struct strv names = { 0 };
    if (folder_list(path, &names, err) < 0)
        return -1;
    struct step_id id;
    for (size_t i = 0; i < names.count; i++)
        if (step_id_parse(names.items[i], &id) && recover_step(id, err) < 0)
            return -1;
    return 0;
}

static int recover_listed(ssize_t (*list)(struct step_id **ids, struct err *err), struct err *err)
{
    AUTO_FREE struct step_id *ids = NULL;
    ssize_t count = list(&ids, err);
    for (ssize_t i = 0; i < count; i++)
        if (recover_step(ids[i], err) < 0)
            return -1;
    return count < 0 ? -1 : 0;
}

static void remove_stray_scripts(void)
{
    AUTO_FREE char *folder = spool_path("scripts");
    AUTO_CLOSEDIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        struct step_id id;
        AUTO_FREE char *name = xstrndup(entry->d_name, strcspn(entry->d_name, "-"));
        AUTO_FREE char *path = xasprintf("%s/%s/slurm_script", folder, entry->d_name);
        if (step_id_parse(name, &id) && !step_find(id))
            spool_remove_script(path);
    }
}

int recover_node(struct err *err)
{
    AUTO_FREE char *journals = spool_path("journal");
    AUTO_FREE char *specs = spec_folder(node.run_dir);
    if (make_folders(specs, 0700, err) < 0)
        return -1;
    collect_start();
    tres_load();
    run_file_load();
    stand_in_relieve();
    /* The controller requeues a job that the node does not report, so no list may be missing. */
    if (recover_folder(journals, err) < 0 || recover_folder(specs, err) < 0 ||
        recover_listed(cgroup_list, err) < 0 || recover_listed(witness_list, err) < 0)
        return -1;
    migration_read();
    if (job_scripts_recover(err) < 0)
        return -1;
    stand_in_dismiss();
    resume_jobs();
    if (suspension_recover(err) < 0)
        return -1;
    if (run_file_rewrite(err) == 0)
        migration_finish();
    else
        log_error("the node's runs are kept only in memory: %s", err->text);
    driver_start(&driver);
    remove_stray_scripts();
    mpi_recover();
    x11_recover();
    history_start();
    return 0;
}
