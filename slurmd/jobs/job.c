#include "slurmd/jobs/job.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/jobs/suspension.h"

static struct job *jobs;

struct job *job_find(uint32_t id)
{
    struct job *job;
    HASH_FIND(hh, jobs, &id, sizeof id, job);
    return job;
}

struct job *job_of(struct local_job *local)
{
    return CONTAINER_OF(local, struct job, local);
}

struct job *job_first(void)
{
    return jobs;
}

struct job *job_next(const struct job *job)
{
    return job->hh.next;
}

void job_keep(struct job *job)
{
    job->kept_until = monotonic_seconds() + node.conf->message_timeout;
}

struct step *job_find_current_step(uint32_t id, uint32_t number)
{
    const struct job *job = job_find(id);
    for (struct step *step = job ? job->steps : NULL; step; step = step->next)
        if (step->id.step == number && !step_is_past(step))
            return step;
    return NULL;
}

struct step *job_find_step(const struct job *job, uint32_t restart, uint32_t number)
{
    for (struct step *step = job->steps; step; step = step->next)
        if (step->id.restart == restart && step->id.step == number)
            return step;
    return NULL;
}

struct step_id job_name_step(uint32_t id, uint32_t count, uint32_t number)
{
    const struct run *run = run_last(&job_get(id)->local);
    bool joins =
        run && number != STEP_BATCH && !run->state.is_over && run_count(&run->state) == count;
    return (struct step_id){ id, joins ? run->state.name.restart : count, number };
}

bool job_has_past_processes(const struct job *job)
{
    for (const struct step *step = job->steps; step; step = step->next)
        if (step_is_past(step) && !step->facts.result_us)
            return true;
    return false;
}

void job_release_runs(struct job *job)
{
    struct err still_in_use; /* then its last step removes it */
    suspension_forget(job);
    for (const struct run *run = job->local.runs; run; run = run->next)
        cgroup_remove_job((struct step_id){ job->id, run->state.name.restart }, &still_in_use);
}

struct run *job_take_launch(struct job *job, const struct run_request *request)
{
    struct run *last = run_last(&job->local);
    if (last && !last->state.is_over && !launch_joins(last, request)) {
        job_release_runs(job);
        if (last->state.name.restart < request->name.restart &&
            last->state.name.uid == request->name.uid)
            job->scripts.unended_run = last;
    }
    struct run *run = driver_take_launch(&driver, &job->local, request);
    /* With a new run, the id may be another job's. */
    if (job->array.state == ARRAY_UNANSWERED || (job->array.state == ARRAY_KNOWN && run != last))
        job->array.state = ARRAY_UNKNOWN;
    for (struct step *step = job->steps; step; step = step->next)
        if (step->run != run)
            step_stop(step, STOP_ABORT, FORCE_KILL);
    job_poke(job);
    return run;
}

static void advance(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct job *job = CONTAINER_OF(timer, struct job, timer);
    job_scripts_advance(job);
    for (struct step *step = job->steps; step && job->has_waiting_step; step = step->next)
        if (step->phase == STEP_WAITING)
            step_poke(step);
    job->has_waiting_step = false;
    if (job->local.runs)
        return;
    double left = job->kept_until - monotonic_seconds();
    if (left > 0) {
        timer_set(timer, left);
        return;
    }
    if (!driver_remove_job(&driver, &job->local))
        return;
    ev_timer_stop(main_loop(), timer);
    suspension_forget(job);
    HASH_DEL(jobs, job);
    free(job);
}

void job_poke(struct job *job)
{
    ev_feed_event(main_loop(), &job->timer, EV_TIMER);
}

struct job *job_get(uint32_t id)
{
    struct job *job = job_find(id);
    if (job)
        return job;
    job = NEW(struct job);
    job->id = id;
    driver_add_job(&driver, &job->local, id);
    ev_init(&job->timer, advance);
    HASH_ADD(hh, jobs, id, sizeof id, job);
    job_poke(job);
    return job;
}
