#include "slurmd/jobs/supervisor.h"

#include "cgroup/cgroup.h"
#include "common/crashpoint.h"
#include "common/file.h"
#include "common/log.h"
#include "common/loop.h"
#include "slurmd/jobs/collect.h"
#include "slurmd/jobs/shepherd_link.h"
#include "slurmd/jobs/stand_in.h"
#include "slurmd/jobs/step.h"

/* In seconds. */
static const double PING_INTERVAL = 1; /* while a step is ending; an idle shepherd is left alone */
static const double STEADY_LIFE = 10;  /* after which a shepherd's death is no repeat */

/* The daemon cannot stand in for a shepherd's stream, so a step with one gets more tries. */
enum {
    MAX_FAILURES_IN_A_ROW = 6,
    MAX_FAILURES_WITH_STREAM = 64
};

/* "Finished" is facts_finished: the step has a result, and no stream is left open. */
enum event {
    ON_POKE,
    ON_DEADLINE,
    ON_POKE_FINISHED,
    ON_DEADLINE_FINISHED,
    EVENT_END
};

void supervisor_become(struct step *step, enum supervisor_state state, double deadline)
{
    step->supervisor.state = state;
    ev_timer_stop(main_loop(), &step->supervisor.timer);
    if (deadline)
        timer_set(&step->supervisor.timer, deadline);
    step_poke(step);
}

bool supervisor_has_shepherd(const struct step *step)
{
    enum supervisor_state state = step->supervisor.state;
    return state == SUPERVISOR_GREETING || state == SUPERVISOR_SHEPHERD ||
           state == SUPERVISOR_DYING;
}

void supervisor_vacate(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    link_close(step);
    ending_stop(&supervisor->ending);
    step->merge_due = true; /* the file that the shepherd synced may be damaged, or elsewhere */
    supervisor_become(step, SUPERVISOR_VACANT, JOURNAL_TIMEOUT);
    if (!facts_finished(&step->facts))
        collect_children(); /* the shepherd's, if they had ended */
}

void supervisor_count_failure(struct step *step, enum incident_kind kind)
{
    struct supervisor *supervisor = &step->supervisor;
    if (facts_finished(&step->facts))
        return;
    if (supervisor->greeted_at && monotonic_seconds() > supervisor->greeted_at + STEADY_LIFE)
        supervisor->failures = 0;
    supervisor->greeted_at = 0;
    supervisor->failures++;
    step_incident(step, kind);
}

/* A task that cannot be looked for is not lost: the step pauses, and is looked at again. */
static bool knows_its_tasks(struct step *step)
{
    struct err err;
    if (collect_starts(step, &err) == 0)
        return true;
    log_error("%s: %s", step_id_title(step->id).text, err.text);
    supervisor_become(step, SUPERVISOR_PAUSED, JOURNAL_TIMEOUT);
    return false;
}

static void watch_by_daemon(struct step *step)
{
    supervisor_become(step, SUPERVISOR_DAEMON, 0);
    if (step->facts.placement.has_stream && step->facts.tasks_started &&
        !step->facts.reached[MILESTONE_OUTPUT_SENT] &&
        !step->facts.incidents[INCIDENT_STREAM_BROKEN])
        step_incident(step, INCIDENT_STREAM_BROKEN);
    if (step->facts.placement.has_stream)
        step_reach(step, MILESTONE_STREAM_CLOSED);
    if (knows_its_tasks(step))
        ending_start(&step->supervisor.ending);
}

static void take_over(struct step *step)
{
    step_incident(step, INCIDENT_DAEMON_WATCHES);
    watch_by_daemon(step);
}

/*
 * No task passes its gate before its start has been told, so none of these can have run. A stream
 * cannot be begun twice: srun may have sent its input down the first.
 */
static bool may_launch(const struct step *step)
{
    const struct facts *facts = &step->facts;
    return step->supervisor.launched_here && facts->accepted.task_count && !facts->tasks_started &&
           !facts->tasks_ended && !facts->failure && !facts->stop_us && !step->fd_store.by_slot;
}

static void launch_again(struct step *step)
{
    struct err err;
    ssize_t killed = cgroup_signal(step->id, SIGKILL);
    if (killed != 0) { /* still at the dead shepherd's gate */
        supervisor_become(step, SUPERVISOR_PAUSED, killed < 0 ? JOURNAL_TIMEOUT : FIRST_PAUSE);
        return;
    }
    witness_forget(step->id);
    if (witness_add_step(step->id, &err) < 0)
        log_warning("%s: %s", step_id_title(step->id).text, err.text);
    step->phase = STEP_WAITING; /* the job may have moved since the first launch */
    supervisor_become(step, SUPERVISOR_NONE, 0);
}

static bool has_failed_too_often(const struct step *step)
{
    bool patient =
        step->facts.placement.has_stream && step->facts.tasks_started && !step->facts.stop_us;
    return step->supervisor.failures >=
           (patient ? MAX_FAILURES_WITH_STREAM : MAX_FAILURES_IN_A_ROW);
}

static void fill_vacancy(struct step *step)
{
    AUTO_FREE char *path = step_spec_path(step->id);
    if (!step->facts.accepted.task_count) {
        watch_by_daemon(step);
    } else if (has_failed_too_often(step) || file_is_missing(path)) {
        take_over(step);
    } else if (may_launch(step)) {
        launch_again(step);
    } else if (knows_its_tasks(step)) {
        link_spawn(step, true);
        link_begin(step);
    }
}

static void fill_once_merged(struct step *step)
{
    unsigned failures = step->supervisor.failures;
    if (step->merge_due || step->merging)
        return;
    if (failures > 1)
        supervisor_become(step, SUPERVISOR_PAUSED, FIRST_PAUSE * (1 << MIN(failures - 2, 4)));
    else
        fill_vacancy(step);
}

/* The killed shepherd hangs in the kernel and holds the statuses, but a cancel must not wait. */
static void end_in_its_place(struct step *step)
{
    if (step->facts.stop_us || ending_needs_only_kills(&step->facts))
        ending_start(&step->supervisor.ending);
    ending_update(&step->supervisor.ending);
}

static bool shepherd_has_work(const struct step *step)
{
    const struct facts *facts = &step->facts;
    for (uint32_t i = 0; i < facts->accepted.task_count; i++)
        if (task_watch_is_gone(&step->supervisor.tasks, i))
            return true;
    return facts->stop_us || facts->failure || facts_tasks_over(facts) ||
           facts->tasks_started < facts->accepted.task_count;
}

static void tend_shepherd(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    if (!supervisor->is_parent)
        collect_ends(step);
    if (!ev_is_active(&supervisor->timer) && shepherd_has_work(step))
        timer_set(&supervisor->timer, PING_INTERVAL);
}

static void check_shepherd(struct step *step)
{
    collect_held_ends(step);
    link_check(step);
}

static void tend_tasks(struct step *step)
{
    collect_ends(step);
    ending_update(&step->supervisor.ending);
}

static void drop_stream(struct step *step)
{
    stand_in_drop_step(&step->fd_store);
    fd_store_drop(&step->fd_store);
}

static void let_go(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    ending_stop(&supervisor->ending);
    task_watch_stop(&supervisor->tasks);
    drop_stream(step);
    collect_forget(step);
    ev_timer_stop(main_loop(), &supervisor->timer);
    supervisor->state = SUPERVISOR_NONE;
}

static void ignore(UNUSED struct step *step)
{
}

/*
 * An action changes the state through supervisor_become. So does shepherd_link.c, when a shepherd
 * says hello (SHEPHERD), is killed for its silence (DYING) or is gone (VACANT).
 *
 * VACANT's deadline means that reading the journal hangs. An adopter would hang on it too.
 */
/* clang-format off */
static void (*const actions[SUPERVISOR_STATE_END][EVENT_END])(struct step *) = {
    /*                        ON_POKE           ON_DEADLINE     ON_POKE_FINISHED  ON_DEADLINE_FINISHED */
    [SUPERVISOR_NONE]     = { ignore,           ignore,         ignore,           ignore     },
    [SUPERVISOR_GREETING] = { ignore,           link_check,     ignore,           link_check },
    [SUPERVISOR_SHEPHERD] = { tend_shepherd,    check_shepherd, tend_shepherd,    link_check },
    [SUPERVISOR_DYING]    = { end_in_its_place, ignore,         ignore,           ignore     },
    [SUPERVISOR_VACANT]   = { fill_once_merged, take_over,      let_go,           step_poke  },
    [SUPERVISOR_PAUSED]   = { ignore,           fill_vacancy,   let_go,           step_poke  },
    [SUPERVISOR_DAEMON]   = { tend_tasks,       ignore,         let_go,           ignore     },
};
/* clang-format on */

static void raise_event(struct step *step, enum event event)
{
    actions[step->supervisor.state][event](step);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct step *step = CONTAINER_OF(timer, struct step, supervisor.timer);
    raise_event(step, facts_finished(&step->facts) ? ON_DEADLINE_FINISHED : ON_DEADLINE);
}

void supervisor_advance(struct step *step)
{
    raise_event(step, facts_finished(&step->facts) ? ON_POKE_FINISHED : ON_POKE);
}

void supervisor_notice_record(struct step *step, const struct record *record)
{
    if (step->facts.reached[MILESTONE_STREAM_CLOSED])
        drop_stream(step);
    if (step->supervisor.state == SUPERVISOR_NONE)
        return;
    if (record->type == RECORD_TASK_STARTED) {
        collect_expect(step, record->task_started.task);
        task_watch_update(&step->supervisor.tasks, record->task_started.task);
    } else if (record->type == RECORD_TASK_ENDED) {
        task_watch_update(&step->supervisor.tasks, record->task_ended.task);
    }
}

void supervisor_prepare(struct step *step)
{
    step->supervisor.launched_here = true;
    if (may_launch(step) && step->supervisor.ready < 0)
        link_spawn(step, false);
}

void supervisor_dismiss(struct step *step)
{
    close_fd(&step->supervisor.ready);
}

void supervisor_launch(struct step *step)
{
    if (may_launch(step)) {
        crash_point("before_begin", NULL);
        link_begin(step);
        return;
    }
    supervisor_dismiss(step);
    watch_by_daemon(step);
}

void supervisor_resume(struct step *step)
{
    link_resume(step);
    for (uint32_t i = 0; i < step->facts.accepted.task_count; i++)
        task_watch_update(&step->supervisor.tasks, i);
}

static void on_task_gone(struct task_watch *tasks)
{
    struct step *step = CONTAINER_OF(tasks, struct step, supervisor.tasks);
    if (!step->supervisor.is_parent)
        collect_children();
    step_poke(step);
}

static void record_for_ending(struct ending *ending, struct record *record)
{
    step_record(CONTAINER_OF(ending, struct step, supervisor.ending), record);
}

void supervisor_init(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    *supervisor = (struct supervisor){
        .tasks = { .facts = &step->facts, .gone = on_task_gone },
        .ending = { .facts = &step->facts, .record = record_for_ending },
    };
    step->fd_store.id = step->id;
    link_init(step);
    ev_init(&supervisor->timer, on_deadline);
    ev_set_priority(&supervisor->timer, EV_MINPRI); /* an answer that has come is read first */
}
