#include "slurmd/jobs/job_scripts.h"

#include "common/file.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/drain.h"
#include "slurmd/jobs/job.h"
#include "slurmd/jobs/job_namespace.h"
#include "slurmd/scripts/plugins.h"

#include <signal.h>
#include <string.h>

void (*job_scripts_watcher)(bool is_epilog, const struct script *script);

static bool has_prolog(void)
{
    return node.conf->prolog.count || node.conf->namespace.base || plugins_have(HOST_HAS_PROLOG);
}

bool job_scripts_have_epilog(void)
{
    return node.conf->epilog.count || node.conf->namespace.base || plugins_have(HOST_HAS_EPILOG);
}

static bool is_pending(const struct script *script)
{
    return script->state == SCRIPT_DUE || script->state == SCRIPT_RUNNING;
}

static bool prolog_is_revoked(const struct job *job)
{
    return job->scripts.prolog_run && job->scripts.prolog_run->state.is_over;
}

static void note_end(struct job *job)
{
    job_poke(job);
    driver_poke(&driver, &job->local);
}

static void on_prolog_done(struct script *script)
{
    if (has_prolog())
        job_scripts_watcher(false, script);
    note_end(CONTAINER_OF(script, struct job, scripts.prolog));
}

/* Its own files do not outlast a reboot. */
static void note_epilog_end(struct run *run, const struct script *epilog)
{
    run->state.had_epilog = !epilog->status;
    run->state.is_in_epilog = false;
}

/* The report of the epilog drains the node too, but there may be none. */
static void on_epilog_done(struct script *script)
{
    struct job *job = CONTAINER_OF(script, struct job, scripts.epilog);
    struct run *run = job->scripts.epilog_run;
    job_scripts_watcher(true, script);
    if (script->status) {
        log_error("job %u: its epilog failed", job->id);
        drain_node("Epilog error");
    }
    if (run) {
        note_epilog_end(run, script);
        driver_store(&driver, run, NULL, false);
    }
    note_end(job);
}

static void describe(struct script *script, const char *kind, const struct strv *programs,
                     const struct script_subject *subject, struct step_spec *spec)
{
    AUTO_FREE char *name = xasprintf("%u.%s", subject->job, kind);
    AUTO_FREE char *context = xasprintf("%s_slurmd", kind);
    spec->accepted.accepted = (struct accepted){ { subject->job, subject->restart },
                                                 subject->uid,
                                                 .credential_time = subject->credential_time };
    /* A message may come before the controller has answered, and may be in an older dialect. */
    conf_add_scripts(&spec->argv, programs, MAX(subject->dialect, controller_dialect()));
    script_environment(&spec->env, subject, context);
    script_describe(script, name, spec);
}

static bool needs_epilog(const struct job *job, const struct run *run)
{
    return run && (job_scripts_have_epilog() || job_namespace_exists(job, run)) &&
           job->scripts.epilog_run != run && !run->state.had_epilog &&
           !is_pending(&job->scripts.epilog);
}

static void describe_epilog(struct job *job, struct run *run, struct script_subject subject,
                            struct step_spec *spec)
{
    subject.restart = run->state.name.restart;
    job->scripts.epilog_run = run;
    job->scripts.epilog.done = on_epilog_done;
    plugins_add_command(spec, HOST_HAS_EPILOG);
    job_namespace_describe_removal(spec, job, run);
    describe(&job->scripts.epilog, "epilog", &node.conf->epilog, &subject, spec);
    run->state.is_in_epilog = true;
    driver_store(&driver, run, NULL, false);
    job_poke(job);
}

void job_scripts_need_prolog(struct job *job, struct run *run, const struct script_subject *subject)
{
    struct job_scripts *scripts = &job->scripts;
    struct script *prolog = &scripts->prolog;
    struct run *unended = TAKE(scripts->unended_run);
    if (needs_epilog(job, unended)) /* this launch says all that it needs of the job */
        describe_epilog(job, unended, *subject, &(struct step_spec){ 0 });
    if (scripts->prolog_run == run || (!has_prolog() && !node.conf->prolog_alloc))
        return;
    scripts->prolog_run = run;
    prolog->done = on_prolog_done;
    scripts->failure_told = scripts->owes_report = false;
    scripts->extern_deadline = monotonic_seconds() + node.conf->message_timeout;
    struct step_spec spec = { 0 };
    plugins_add_command(&spec, HOST_HAS_PROLOG);
    job_namespace_describe_making(&spec, subject->cred);
    describe(prolog, "prolog", &node.conf->prolog, subject, &spec);
    job_poke(job);
}

void job_scripts_owe_report(struct job *job)
{
    job->scripts.owes_report = !node.conf->prolog_no_hold;
    job_poke(job);
}

void job_scripts_need_epilog(struct job *job, struct run *run, const struct msg_kill_job *msg,
                             enum dialect dialect)
{
    if (!needs_epilog(job, run))
        return;
    struct script_subject subject = { .job = job->id,
                                      .het_job = msg->het_job,
                                      .uid = msg->uid,
                                      .gid = msg->gid,
                                      .credential_time = msg->revoked,
                                      .dialect = dialect,
                                      .nodes = msg->nodes,
                                      .work_dir = msg->work_dir,
                                      .cred = msg->cred,
                                      .gres = &msg->gres,
                                      .spank_env = msg->spank_env };
    struct step_spec spec = { 0 };
    script_environment_of_end(&spec.env, msg->status, msg->derived_status);
    describe_epilog(job, run, subject, &spec);
}

static bool revoked_run_has_processes(const struct job *job)
{
    for (const struct step *step = job->steps; step; step = step->next)
        if (step_run_is_over(step) && !step->facts.result_us)
            return true;
    return job->scripts.prolog.state == SCRIPT_RUNNING;
}

/* Under RunInJob, the step in whose cgroup the prolog runs; or NULL. */
static struct step *find_extern_step(const struct job *job)
{
    for (struct step *step = job->steps; node.conf->prolog_in_job && step; step = step->next)
        if (step->id.step == STEP_EXTERN && step->run == job->scripts.prolog_run &&
            !step->facts.failure && !step->facts.result_us)
            return step;
    return NULL;
}

/* A batch launch may overtake the message that brings the extern step. */
static bool awaits_extern_step(struct job *job)
{
    double left = job->scripts.extern_deadline - monotonic_seconds();
    bool waits = node.conf->prolog_in_job && left > 0 && !find_extern_step(job);
    if (waits)
        timer_set(&job->timer, left);
    return waits;
}

static bool prolog_may_start(struct job *job)
{
    const struct script *prolog = &job->scripts.prolog;
    if (prolog_is_revoked(job))
        return script_may_have_hook(prolog);
    return !is_pending(&job->scripts.epilog) && !job_has_past_processes(job) &&
           !awaits_extern_step(job);
}

static void report_prolog(struct job *job)
{
    struct job_scripts *scripts = &job->scripts;
    struct report report = { .kind = REPORT_PROLOG, .end = { NO_VAL32 } };
    if (scripts->prolog.status ? scripts->failure_told : !scripts->owes_report)
        return;
    scripts->owes_report = false;
    if (scripts->prolog.status) {
        log_error("job %u: its prolog failed", job->id);
        drain_node("Prolog error");
        for (struct step *step = job->steps; step; step = step->next)
            if (step->run == scripts->prolog_run && !step->facts.result_us)
                step_incident(step, INCIDENT_PROLOG_FAILED);
        scripts->failure_told = true;
        report.kind = REPORT_PROLOG_FAILURE;
        report.text = "Prolog failure";
        report.signal = SIGKILL;
    }
    driver_report(&driver, &job->local, scripts->prolog_run, &report);
}

static void remove_prolog(struct job_scripts *scripts)
{
    script_remove(&scripts->prolog);
    scripts->prolog_run = NULL;
}

static void remove_epilog(struct job_scripts *scripts)
{
    script_remove(&scripts->epilog);
    scripts->epilog_run = NULL;
}

void job_scripts_advance(struct job *job)
{
    struct job_scripts *scripts = &job->scripts;
    struct script *prolog = &scripts->prolog;
    enum script_mode mode = node.conf->prolog_serial ? SCRIPT_SERIAL : SCRIPT_EACH;
    bool is_revoked = prolog_is_revoked(job);
    struct step *extern_step = find_extern_step(job);
    if (extern_step)
        step_poke(extern_step); /* in case it was held */
    if (prolog->state == SCRIPT_DUE && prolog_may_start(job)) {
        if (extern_step)
            prolog->inside = extern_step->id;
        else if (node.conf->prolog_in_job)
            log_warning("job %u has no extern step here, so its prolog runs outside it", job->id);
        script_start(prolog, mode, node.conf->prolog_timeout);
    }
    if (prolog->state == SCRIPT_DONE)
        report_prolog(job);
    if (is_revoked && prolog->state != SCRIPT_RUNNING) {
        remove_prolog(scripts);
        driver_poke(&driver, &job->local);
    }
    if (scripts->epilog.state == SCRIPT_DUE && !revoked_run_has_processes(job))
        script_start(&scripts->epilog, mode, node.conf->epilog_timeout);
    /* The next daemon would take it for that of the run with the same restart count. */
    if (scripts->epilog.state == SCRIPT_DONE &&
        (!scripts->epilog_run || scripts->epilog_run->is_replaced))
        remove_epilog(scripts);
}

/* A prolog that is due and revoked may be one that the last daemon left running. */
bool job_scripts_hold_step(const struct step *step)
{
    const struct script *prolog = &step->job->scripts.prolog;
    return step == find_extern_step(step->job) &&
           (prolog->state == SCRIPT_RUNNING ||
            (prolog->state == SCRIPT_DUE && prolog_is_revoked(step->job)));
}

bool job_scripts_let_start(const struct job *job)
{
    const struct script *prolog = &job->scripts.prolog;
    return !is_pending(&job->scripts.epilog) && !is_pending(prolog) && !prolog->status;
}

bool job_scripts_are_busy(const struct job *job)
{
    return is_pending(&job->scripts.epilog) ||
           (is_pending(&job->scripts.prolog) && prolog_is_revoked(job));
}

int job_scripts_epilog_rc(const struct job *job)
{
    const struct script *epilog = &job->scripts.epilog;
    return epilog->state == SCRIPT_DONE && epilog->status ? RC_EPILOG_FAILED : RC_OK;
}

void job_scripts_forget_run(struct job *job, const struct run *run)
{
    struct job_scripts *scripts = &job->scripts;
    if (scripts->unended_run == run)
        scripts->unended_run = NULL;
    if (scripts->prolog_run == run)
        remove_prolog(scripts);
    if (scripts->epilog_run == run)
        remove_epilog(scripts);
}

/* Its file is written before the run's entry, which a crash may have taken. */
static struct run *recover_run(struct job *job, const struct script *script)
{
    return script->state ? run_get(&job->local, &(struct run_name){ job->id, script->restart })
                         : NULL;
}

/* A step that no termination has reached; or NULL. One that waited at the time was reached. */
static const struct step *find_unstopped(const struct job *job, const struct run *run)
{
    for (const struct step *step = job->steps; step && !run->state.is_over; step = step->next)
        if (step->run == run && !step->facts.result_us && !step->facts.stop_us &&
            (step->facts.tasks_started ||
             step->facts.accepted_us > job->scripts.epilog.described_us))
            return step;
    return NULL;
}

static void recover_epilog(struct job *job, const char *name)
{
    struct job_scripts *scripts = &job->scripts;
    scripts->epilog.done = on_epilog_done;
    script_recover(&scripts->epilog, name);
    struct run *run = recover_run(job, &scripts->epilog);
    const struct step *step = run ? find_unstopped(job, run) : NULL;
    /* It is then a replaced run's, which the step waits for; or the termination comes again. */
    if (step && step->facts.tasks_started)
        script_remove(&scripts->epilog);
    if (!run || step)
        return;
    scripts->epilog_run = run;
    if (!run->state.is_over)
        run->state.is_over = run->state.owes_epilog = true;
    if (scripts->epilog.state == SCRIPT_DONE)
        note_epilog_end(run, &scripts->epilog);
}

static void recover_file(const char *name)
{
    char kind[8], more;
    uint32_t id;
    if (sscanf(name, "%u.%7[a-z]%c", &id, kind, &more) != 2)
        return;
    struct job *job = job_get(id);
    struct job_scripts *scripts = &job->scripts;
    if (strcmp(kind, "prolog") == 0) {
        scripts->prolog.done = on_prolog_done;
        script_recover(&scripts->prolog, name);
        scripts->prolog_run = recover_run(job, &scripts->prolog);
        scripts->owes_report = node.conf->prolog_alloc && !node.conf->prolog_no_hold;
    } else if (strcmp(kind, "epilog") == 0) {
        recover_epilog(job, name);
    }
}

static bool has_lost_epilog(const struct job *job, const struct run *run)
{
    bool is_due =
        run->state.owes_epilog || (run->state.is_in_epilog && !run_is_past(&job->local, run));
    return is_due && needs_epilog(job, run);
}

int job_scripts_recover(struct err *err)
{
    AUTO_FREE char *folder = script_folder();
    AUTO_STRV struct strv names = { 0 };
    if (make_folders(folder, 0700, err) < 0 || folder_list(folder, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        recover_file(names.items[i]);
    /* A reboot took the epilog's description, so the termination or abort is asked for again. */
    for (struct job *job = job_first(); job; job = job_next(job))
        for (struct run *run = job->local.runs; run; run = run->next)
            if (has_lost_epilog(job, run))
                run->state.is_over = run->state.owes_epilog = false;
    job_namespace_sweep();
    return 0;
}
