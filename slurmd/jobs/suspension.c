#include "slurmd/jobs/suspension.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "stepd/shared/signals.h"

#include <signal.h>
#include <string.h>

/*
 * The controller says each thing only once, so a note in the run folder outlasts a crash. It is
 * empty unless the job is to be resumed.
 */
static const char NOTE_PREFIX[] = "suspended.";

static char *note_path(const struct job *job)
{
    return xasprintf("%s/%s%u", node.run_dir, NOTE_PREFIX, job->id);
}

static void write_note(const struct job *job)
{
    AUTO_FREE char *path = note_path(job);
    AUTO_CLOSE int note = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (note < 0 || (job->resume_due && dprintf(note, "resume\n") < 0))
        log_warning("job %u: write %s: %m", job->id, path);
}

static bool is_concerned(const struct step *step)
{
    return !step->cleaned_up && !step_run_is_over(step);
}

static void signal_steps(const struct job *job, int number)
{
    for (const struct step *step = job->steps; step; step = step->next)
        if (is_concerned(step) && !step->facts.result_us)
            signal_step(&step->facts, number);
}

static void set_frozen(const struct job *job, bool frozen)
{
    struct err err;
    for (const struct step *step = job->steps; step; step = step->next)
        if (is_concerned(step) && cgroup_freeze_job(step->id, frozen, &err) < 0)
            log_error("job %u cannot be %s: %s", job->id, frozen ? "suspended" : "resumed",
                      err.text);
}

static void poke_steps(const struct job *job)
{
    for (struct step *step = job->steps; step; step = step->next)
        step_poke(step);
}

static void resume(struct job *job)
{
    signal_steps(job, SIGCONT);
    set_frozen(job, false);
    suspension_forget(job);
}

static void settle(struct job *job)
{
    if (job->resume_due)
        resume(job);
    else
        set_frozen(job, true);
}

static void on_grace_over(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    settle(CONTAINER_OF(timer, struct job, freezing));
}

static void mark_suspended(struct job *job)
{
    job->suspended = true;
    job_keep(job); /* its launch may be on the way */
}

void suspension_begin(struct job *job)
{
    job->resume_due = false;
    poke_steps(job);
    write_note(job);
    if (job->suspended)
        return;
    mark_suspended(job);
    signal_steps(job, SIGTSTP);
    ev_init(&job->freezing, on_grace_over);
    timer_set(&job->freezing, job->steps ? node.conf->suspend_grace : 0);
}

/* It waits out the grace: a handler of SIGTSTP may have yet to stop its process. */
void suspension_end(struct job *job)
{
    job->resume_due = true;
    poke_steps(job);
    if (job->suspended)
        write_note(job);
    if (!ev_is_active(&job->freezing))
        resume(job);
}

bool suspension_holds(const struct job *job)
{
    return job->suspended && !job->resume_due;
}

void suspension_take_in(const struct step *step)
{
    if (step->job->suspended && !ev_is_active(&step->job->freezing))
        set_frozen(step->job, true);
}

void suspension_forget(struct job *job)
{
    if (!job->suspended)
        return;
    job->suspended = false;
    ev_timer_stop(main_loop(), &job->freezing);
    AUTO_FREE char *path = note_path(job);
    if (unlink(path) < 0 && errno != ENOENT)
        log_error("job %u: remove %s: %m", job->id, path);
}

int suspension_recover(struct err *err)
{
    AUTO_STRV struct strv names = { 0 };
    if (folder_list(node.run_dir, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t id;
        if (!text_starts_with(names.items[i], NOTE_PREFIX) ||
            !text_to_number(names.items[i] + strlen(NOTE_PREFIX), UINT32_MAX, &id))
            continue;
        struct job *job = job_get(id);
        mark_suspended(job);
        AUTO_FREE char *path = note_path(job);
        AUTO_FREE char *note = file_read(AT_FDCWD, path, KIB, NULL, err);
        if (!note)
            return -1;
        job->resume_due = *note;
        const struct run *run = run_last(&job->local);
        if (run && !run->state.is_over)
            settle(job);
        else /* its next run is not to start frozen */
            suspension_forget(job);
    }
    return 0;
}
