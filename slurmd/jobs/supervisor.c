#include "slurmd/jobs/supervisor.h"

#include "cgroup/cgroup.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "slurmd/jobs/collect.h"
#include "slurmd/jobs/spawn.h"
#include "slurmd/jobs/step.h"
#include "stepd/spec.h"

#include <string.h>
#include <sys/stat.h>

/* In seconds. */
static const double PING_INTERVAL = 1; /* while a step is ending; an idle shepherd is left alone */
static const double ANSWER_PATIENCE = 2;
static const double PATIENCE_PER_TASK = 0.1;
static const double JOURNAL_PATIENCE = 5;
static const double FIRST_PAUSE = 0.02;
static const double STEADY_LIFE = 10; /* after which a shepherd's death is no repeat */

/* The daemon cannot stand in for a shepherd's stream, so a step with one gets more tries. */
enum {
    MAX_FAILURES_IN_A_ROW = 6,
    MAX_FAILURES_WITH_STREAM = 64
};

static void become(struct step *step, enum keeper keeper, double deadline)
{
    step->supervisor.keeper = keeper;
    ev_timer_stop(main_loop(), &step->supervisor.timer);
    if (deadline)
        timer_set(&step->supervisor.timer, deadline);
    step_poke(step);
}

bool supervisor_has_shepherd(const struct step *step)
{
    enum keeper keeper = step->supervisor.keeper;
    return keeper == KEEPER_GREETING || keeper == KEEPER_SHEPHERD || keeper == KEEPER_DYING;
}

static void watch_shepherd(struct supervisor *supervisor, int pidfd)
{
    if (ev_is_active(&supervisor->shepherd)) {
        ev_io_stop(main_loop(), &supervisor->shepherd);
        close(supervisor->shepherd.fd);
    }
    if (pidfd < 0)
        return;
    ev_io_set(&supervisor->shepherd, pidfd, EV_READ);
    ev_io_start(main_loop(), &supervisor->shepherd);
}

/* A shepherd that has not said hello is known only by its lock on the step description. */
static bool find_shepherd(struct step *step)
{
    if (ev_is_active(&step->supervisor.shepherd))
        return true;
    AUTO_FREE char *path = step_spec_path(step->id);
    watch_shepherd(&step->supervisor, process_open_lock_holder(path));
    return ev_is_active(&step->supervisor.shepherd);
}

static void vacate(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    channel_close(&supervisor->channel);
    watch_shepherd(supervisor, -1);
    ending_stop(&supervisor->ending);
    supervisor->is_parent = supervisor->pinged = supervisor->woken = false;
    step->merge_due |= !step->result_synced;
    become(step, KEEPER_VACANT, JOURNAL_PATIENCE);
}

static void count_failure(struct step *step, enum incident_kind kind)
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

static void on_shepherd_gone(UNUSED struct ev_loop *loop, ev_io *pidfd, UNUSED int events)
{
    struct step *step = CONTAINER_OF(pidfd, struct step, supervisor.shepherd);
    channel_receive(&step->supervisor.channel);
    if (step->supervisor.keeper != KEEPER_DYING)
        count_failure(step, INCIDENT_SHEPHERD_DIED);
    vacate(step);
}

/* The socket closes before the tasks have a new parent, so the pidfd has the last word. */
static void on_hang_up(struct channel *channel)
{
    struct step *step = CONTAINER_OF(channel, struct step, supervisor.channel);
    if (step->supervisor.keeper == KEEPER_DYING)
        return;
    if (find_shepherd(step)) {
        step->supervisor.pinged = true; /* should it live on, it will be found silent */
        timer_set(&step->supervisor.timer, ANSWER_PATIENCE);
        return;
    }
    count_failure(step, INCIDENT_SHEPHERD_DIED);
    vacate(step);
}

static void replace_silent_shepherd(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    bool found = find_shepherd(step);
    /* Killing it would lose the status of its tasks, so first see whether it is merely stopped. */
    if (found && !supervisor->launched_here && !witness_present() && !supervisor->woken) {
        supervisor->woken = true;
        process_signal(supervisor->shepherd.fd, SIGCONT);
        timer_set(&supervisor->timer, ANSWER_PATIENCE);
        return;
    }
    count_failure(step, INCIDENT_SHEPHERD_SILENT);
    if (found && process_signal(supervisor->shepherd.fd, SIGKILL) == 0)
        become(step, KEEPER_DYING, JOURNAL_PATIENCE);
    else
        vacate(step);
}

void supervisor_pass_notices(struct step *step)
{
    if (step->supervisor.keeper != KEEPER_SHEPHERD)
        return;
    for (size_t i = 0; i < step->notices.count; i++) {
        const char *line = step->notices.items[i];
        if (!channel_send(&step->supervisor.channel,
                          CONTROL(CONTROL_NOTICE, .bytes = line, .size = strlen(line))))
            return;
    }
    strv_clear(&step->notices);
}

static void on_message(struct channel *channel, struct control_message *message)
{
    struct step *step = CONTAINER_OF(channel, struct step, supervisor.channel);
    struct supervisor *supervisor = &step->supervisor;
    if (message->kind == CONTROL_RECORDS) {
        struct record_cursor cursor = { message->bytes, message->size };
        for (struct record record; records_next(&cursor, &record);)
            step_learn(step, &record);
    } else if (message->kind == CONTROL_HELLO && supervisor->keeper == KEEPER_GREETING) {
        watch_shepherd(supervisor, take_fd(&message->fd));
        supervisor->is_parent = message->number;
        supervisor->greeted_at = monotonic_seconds();
        become(step, KEEPER_SHEPHERD, 0);
        supervisor_pass_notices(step);
    } else if (message->kind == CONTROL_PONG && supervisor->keeper == KEEPER_SHEPHERD) {
        supervisor->pinged = supervisor->woken = false;
        become(step, KEEPER_SHEPHERD, 0);
    } else if (message->kind == CONTROL_SYNCED) {
        step->result_synced = true;
    } else {
        holds_take_message(&step->holds, message);
    }
}

/* Forking many tasks on a busy node takes time, and each further try gets more of it. */
static double launch_patience(const struct step *step)
{
    return (ANSWER_PATIENCE + PATIENCE_PER_TASK * step->facts.accepted.task_count) *
           (1 + step->supervisor.failures);
}

static void greet(struct step *step, int connection)
{
    struct channel *channel = &step->supervisor.channel;
    channel_open(channel, connection);
    channel_send_records(channel, step->facts.log, step->facts.log_size);
    holds_hand_over(&step->holds, channel);
    channel_send(channel, CONTROL(CONTROL_BEGIN));
    become(step, KEEPER_GREETING, launch_patience(step));
}

static void start_shepherd(struct step *step, bool adopting)
{
    struct err err;
    AUTO_FREE char *path = step_spec_path(step->id);
    const char *arguments[] = { "--adopt", path, NULL };
    int connection = spawn_stepd(arguments + !adopting, &err);
    if (connection >= 0) {
        greet(step, connection);
        return;
    }
    log_error("%s: %s", step_id_title(step->id).text, err.text);
    count_failure(step, INCIDENT_SHEPHERD_DIED);
    vacate(step);
}

static void watch_by_daemon(struct step *step)
{
    become(step, KEEPER_DAEMON, 0);
    if (step->facts.placement.has_stream && step->facts.tasks_started &&
        !step->facts.reached[MILESTONE_OUTPUT_SENT] &&
        !step->facts.incidents[INCIDENT_STREAM_BROKEN])
        step_incident(step, INCIDENT_STREAM_BROKEN);
    if (step->facts.placement.has_stream)
        step_reach(step, MILESTONE_STREAM_CLOSED);
    collect_starts(step);
    ending_start(&step->supervisor.ending);
}

static void give_up_on_shepherds(struct step *step)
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
           !facts->tasks_ended && !facts->failure && !facts->stop_us && !step->holds.by_slot;
}

static void launch_again(struct step *step)
{
    struct err err;
    if (cgroup_signal(step->id, SIGKILL) > 0) { /* still at the dead shepherd's gate */
        become(step, KEEPER_PAUSED, FIRST_PAUSE);
        return;
    }
    witness_forget(step->id);
    if (witness_add_step(step->id, &err) < 0)
        log_warning("%s: %s", step_id_title(step->id).text, err.text);
    start_shepherd(step, false);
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
    } else if (has_failed_too_often(step) || access(path, F_OK) < 0) {
        give_up_on_shepherds(step);
    } else if (may_launch(step)) {
        launch_again(step);
    } else {
        collect_starts(step);
        start_shepherd(step, true);
    }
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct step *step = CONTAINER_OF(timer, struct step, supervisor.timer);
    struct supervisor *supervisor = &step->supervisor;
    if (supervisor->keeper == KEEPER_SHEPHERD && !supervisor->pinged) {
        supervisor->pinged = true;
        channel_send(&supervisor->channel, CONTROL(CONTROL_PING));
        timer_set(timer, step->facts.tasks_started ? ANSWER_PATIENCE : launch_patience(step));
    } else if (supervisor->keeper == KEEPER_GREETING || supervisor->keeper == KEEPER_SHEPHERD) {
        replace_silent_shepherd(step);
    } else if (facts_finished(&step->facts)) {
        step_poke(step);
    } else if (supervisor->keeper == KEEPER_PAUSED) {
        fill_vacancy(step);
    } else if (supervisor->keeper == KEEPER_VACANT) { /* the disk hangs; an adopter would too */
        give_up_on_shepherds(step);
    } else { /* it hangs in the kernel and holds the statuses, but a cancel must not wait for it */
        if (step->facts.stop_us)
            cgroup_signal(step->id, SIGKILL);
        if (ending_needs_only_kills(&step->facts))
            ending_start(&supervisor->ending);
        timer_set(timer, JOURNAL_PATIENCE);
    }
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

static void let_go(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    ending_stop(&supervisor->ending);
    task_watch_stop(&supervisor->tasks);
    holds_drop(&step->holds);
    collect_forget(step);
    ev_timer_stop(main_loop(), &supervisor->timer);
    supervisor->keeper = KEEPER_NONE;
}

void supervisor_advance(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    if (supervisor->keeper == KEEPER_NONE)
        return;
    if (facts_finished(&step->facts) && !supervisor_has_shepherd(step)) {
        let_go(step);
    } else if (supervisor->keeper == KEEPER_SHEPHERD) {
        if (!supervisor->is_parent)
            collect_ends(step);
        if (!ev_is_active(&supervisor->timer) && shepherd_has_work(step))
            timer_set(&supervisor->timer, PING_INTERVAL);
    } else if (supervisor->keeper == KEEPER_VACANT && !step->merge_due && !step->merging) {
        if (supervisor->failures > 1)
            become(step, KEEPER_PAUSED, FIRST_PAUSE * (1 << MIN(supervisor->failures - 2, 4)));
        else
            fill_vacancy(step);
    } else if (supervisor->keeper == KEEPER_DAEMON) {
        collect_ends(step);
        ending_update(&supervisor->ending);
    }
}

void supervisor_notice_record(struct step *step, const struct record *record)
{
    if (step->facts.reached[MILESTONE_STREAM_CLOSED])
        holds_drop(&step->holds);
    if (step->supervisor.keeper == KEEPER_NONE)
        return;
    if (record->type == RECORD_TASK_STARTED) {
        collect_expect(step, record->task_started.task);
        task_watch_update(&step->supervisor.tasks, record->task_started.task);
    } else if (record->type == RECORD_TASK_ENDED) {
        task_watch_update(&step->supervisor.tasks, record->task_ended.task);
    }
}

void supervisor_launch(struct step *step)
{
    step->supervisor.launched_here = true;
    if (may_launch(step))
        start_shepherd(step, false);
    else
        watch_by_daemon(step);
}

static char *socket_path_of(const struct step *step)
{
    AUTO_FREE char *spec = step_spec_path(step->id);
    return spec_socket_path(spec);
}

void supervisor_note_reply(const struct step *step)
{
    AUTO_FREE char *path = socket_path_of(step);
    mknod(path, S_IFREG | 0600, 0);
}

bool supervisor_never_launched(const struct step *step)
{
    struct stat file;
    AUTO_FREE char *path = socket_path_of(step);
    return step->facts.accepted.task_count && !step->facts.tasks_started &&
           stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

void supervisor_resume(struct step *step)
{
    struct err err;
    AUTO_FREE char *path = socket_path_of(step);
    int connection = unix_connect(path, SOCK_SEQPACKET, &err);
    if (connection >= 0)
        greet(step, connection);
    else if (find_shepherd(step))
        become(step, KEEPER_GREETING, FIRST_PAUSE);
    else
        vacate(step);

    for (uint32_t i = 0; i < step->facts.accepted.task_count; i++)
        task_watch_update(&step->supervisor.tasks, i);
}

static void on_task_gone(struct task_watch *tasks)
{
    step_poke(CONTAINER_OF(tasks, struct step, supervisor.tasks));
}

static void record_for_ending(struct ending *ending, struct record *record)
{
    step_record(CONTAINER_OF(ending, struct step, supervisor.ending), record);
}

void supervisor_init(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    *supervisor = (struct supervisor){
        .channel = { .received = on_message, .hung_up = on_hang_up },
        .tasks = { .facts = &step->facts, .gone = on_task_gone },
        .ending = { .facts = &step->facts, .record = record_for_ending },
    };
    ev_init(&supervisor->shepherd, on_shepherd_gone);
    ev_init(&supervisor->timer, on_deadline);
    ev_set_priority(&supervisor->timer, EV_MINPRI); /* an answer that has come is read first */
}
