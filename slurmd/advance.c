#include "slurmd/advance.h"

#include "common/crashpoint.h"
#include "common/loop.h"
#include "slurmd/clocks/clocks.h"
#include "slurmd/delivery/reports.h"
#include "slurmd/delivery/stalls.h"
#include "slurmd/jobs/array_ids.h"
#include "slurmd/jobs/merge.h"
#include "slurmd/jobs/spool.h"
#include "slurmd/jobs/stand_in.h"
#include "slurmd/mpi/mpi.h"
#include "slurmd/requests/stopping.h"
#include "slurmd/steps/completion.h"
#include "slurmd/steps/gpu_use.h"
#include "slurmd/steps/host.h"
#include "slurmd/steps/oom_kill_step.h"
#include "slurmd/steps/sampling.h"
#include "slurmd/steps/srun.h"
#include "slurmd/steps/step_energy.h"
#include "slurmd/steps/task_epilog.h"
#include "slurmd/steps/unkillable.h"
#include "slurmd/steps/x11.h"
#include "slurmd/stepsock/nss.h"
#include "slurmd/stepsock/stepsock.h"
#include "stepd/shared/shutdown.h"
#include "stepd/shared/spec.h"

static const double FIRST_CLEAN_UP_RETRY = 0.02, LONGEST_CLEAN_UP_RETRY = 5;

static int remove_traces(const struct step *step, struct err *err)
{
    crash_point("before_cgroup_remove", NULL);
    if (cgroup_remove(step->id, err) < 0)
        return -1;
    crash_point("after_cgroup_remove", NULL);
    /* It is refused while the job has other steps; the last one or the job's end does it then. */
    if (step->id.step == STEP_BATCH || step_run_is_over(step) || cgroup_job_may_be_frozen(step->id))
        cgroup_remove_job(step->id, err);
    witness_forget(step->id);
    mpi_stop(step->id);
    x11_close(step->id);
    AUTO_FREE char *spec = step_spec_path(step->id);
    AUTO_FREE char *socket = spec_socket_path(spec);
    unlink(socket);
    unlink(spec);
    host_remove(step);
    if (step->id.step == STEP_BATCH) {
        AUTO_FREE char *script = spool_script_path(&step->facts);
        spool_remove_script(script);
    }
    return 0;
}

/* The kernel's evidence stays until the result is safe somewhere else. */
static void clean_up(struct step *step)
{
    bool journaled =
        !step->merge_due && !step->merging && !step->completion.calling && !step->journal_failed;
    bool needs_spec = step->id.step != STEP_BATCH; /* for the names of the other nodes */
    if (step->cleaned_up || !((journaled && !needs_spec) || step->facts.delivered_us))
        return;
    struct err err;
    if (remove_traces(step, &err) == 0) {
        step->cleaned_up = true;
        step_release_descriptors(step);
        unkillable_note_clean_up(step);
        return;
    }
    log_debug("%s: %s", step_id_title(step->id).text, err.text);
    cgroup_signal(step->id, SIGKILL);
    double stuck_for = (double)(wall_clock_us() - step->facts.result_us) / 1e6;
    timer_set(&step->poke, MAX(FIRST_CLEAN_UP_RETRY, MIN(stuck_for, LONGEST_CLEAN_UP_RETRY)));
}

static void retire(struct step *step)
{
    spool_retire_journal(step->id);
    srun_forget(&step->srun);
    completion_forget(step);
    nss_forget(step);
    step_free(step);
}

/* The machine may be going down: the shepherd will soon say so, or the next daemon will know. */
static bool awaits_shutdown(struct step *step)
{
    if (step->stage != RESULT_UNREPORTED || !step->facts.result_us)
        return false;
    double seconds = supervisor_has_shepherd(step) ? shutdown_wait(&step->facts) : 0;
    if (seconds)
        timer_set(&step->poke, seconds);
    return seconds || stopping_has_begun();
}

static void tell_others(struct step *step)
{
    reports_advance(step);
    step->srun.job_is_over = step_run_is_over(step);
    if (!reports_hold_srun(step))
        srun_advance(&step->srun);
}

/* A controller that has restarted, or that the node could not hear, may have moved the job. */
static bool is_still_wanted(struct step *step)
{
    struct local_job *job = &step->job->local;
    stalls_check();
    driver_look(&driver, job);
    if (step->accepted_in == driver.world.epoch)
        return true;
    enum relation relation = compare(&step->run->state, &job->view, driver.world.epoch);
    if (relation == NOT_KNOWN) {
        job->wants_view = true;
        driver_poke(&driver, job);
    } else if (relation != RUNNING_HERE) {
        step_stop(step, STOP_ABORT, FORCE_KILL);
    }
    return relation == RUNNING_HERE;
}

static bool has_to_wait(struct step *step)
{
    if (step->facts.stop_us || step->facts.failure)
        return false;
    return job_has_past_processes(step->job) || !job_scripts_let_start(step->job) ||
           !x11_lets_start(step) || step->merging || !is_still_wanted(step);
}

static void try_launching(struct step *step)
{
    if (step->facts.placement.has_stream)
        stand_in_add_step(&step->fd_store);
    if (!array_ids_are_settled(step))
        return;
    if (step->merge_due) /* a shepherd takes all that it is first told for journaled */
        merge_journal(step);
    if (has_to_wait(step) || !clocks_are_set(step))
        return;
    supervisor_prepare(step);
    if (has_to_wait(step)) /* starting a process takes long enough for a stall to fall in it */
        return;
    step->phase = STEP_ACTIVE;
    supervisor_launch(step);
}

void step_advance(struct step *step)
{
    const struct facts *facts = &step->facts;
    bool is_held = job_scripts_hold_step(step);
    if (step->phase == STEP_WAITING && !is_held)
        try_launching(step);
    if (step->phase == STEP_WAITING) /* a reload or a prolog could outdate its shepherd */
        supervisor_dismiss(step);
    step->job->has_waiting_step |= step->phase == STEP_WAITING;
    if (step->phase != STEP_ACTIVE || is_held)
        return;
    supervisor_advance(step);
    oom_kill_step_advance(step);
    mpi_advance(step);
    stepsock_advance(step);
    sampling_advance(step);
    gpu_use_advance(step);
    step_energy_advance(step);
    clocks_advance(step);
    task_epilog_advance(step);
    host_advance(step);
    x11_advance(step);
    unkillable_advance(step);
    if (!awaits_shutdown(step))
        tell_others(step);
    if (supervisor_has_shepherd(step))
        return;

    if (step->merge_due)
        merge_journal(step);
    if (facts_finished(facts) && !step->epilogs)
        clean_up(step);
    if (step->cleaned_up && reports_are_over(step) && srun_knows_all(&step->srun) && !step->merging)
        retire(step);
}
