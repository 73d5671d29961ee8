#include "slurmd/jobs/shepherd_link.h"

#include "common/log.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "slurmd/controller/drain.h"
#include "slurmd/jobs/stand_in.h"
#include "slurmd/scripts/nursery.h"
#include "slurmd/scripts/spawn.h"
#include "stepd/shared/spec.h"

#include <string.h>
#include <sys/stat.h>

/* In seconds. */
static const double ANSWER_TIMEOUT = 2;
static const double TIMEOUT_PER_TASK = 0.1;

static void watch_shepherd(struct supervisor *supervisor, int pidfd)
{
    io_close(&supervisor->shepherd);
    if (pidfd < 0)
        return;
    ev_io_set(&supervisor->shepherd, pidfd, EV_READ);
    ev_io_start(main_loop(), &supervisor->shepherd);
}

/* Watches it if it can. One that has not said hello is known only by its lock. */
static bool shepherd_may_live(struct step *step)
{
    if (ev_is_active(&step->supervisor.shepherd))
        return true;
    AUTO_FREE char *path = step_spec_path(step->id);
    int pidfd = process_open_lock_holder(path);
    if (pidfd < 0 && errno == ESRCH)
        return false;
    if (pidfd < 0)
        log_error("%s: look for its shepherd: %m", step_id_title(step->id).text);
    watch_shepherd(&step->supervisor, pidfd);
    return true;
}

static void on_shepherd_gone(UNUSED struct ev_loop *loop, ev_io *pidfd, UNUSED int events)
{
    struct step *step = CONTAINER_OF(pidfd, struct step, supervisor.shepherd);
    child_reap_by_pidfd(pidfd->fd);
    channel_receive(&step->supervisor.channel);
    if (step->supervisor.state != SUPERVISOR_DYING)
        supervisor_count_failure(step, INCIDENT_SHEPHERD_DIED);
    supervisor_vacate(step);
}

/* The socket closes before the tasks have a new parent, so the pidfd has the last word. */
static void on_hang_up(struct channel *channel)
{
    struct step *step = CONTAINER_OF(channel, struct step, supervisor.channel);
    if (step->supervisor.state == SUPERVISOR_DYING)
        return;
    if (shepherd_may_live(step)) {
        step->supervisor.pinged = true; /* should it live on, it will be found silent */
        timer_set(&step->supervisor.timer, ANSWER_TIMEOUT);
        return;
    }
    supervisor_count_failure(step, INCIDENT_SHEPHERD_DIED);
    supervisor_vacate(step);
}

/* Its tasks would pass to a parent that is not this daemon, with no witness to see their end. */
static bool alone_can_collect(const struct step *step)
{
    return step->supervisor.is_parent && !step->supervisor.launched_here &&
           !witness_has(WITNESS_EXITS) && !facts_tasks_over(&step->facts);
}

static void replace_silent_shepherd(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    bool found = shepherd_may_live(step);
    if (!found) { /* one that takes the lock only now must not find its orders */
        channel_close(&supervisor->channel);
        found = shepherd_may_live(step);
    }
    if (found && !ev_is_active(&supervisor->shepherd)) {
        timer_set(&supervisor->timer, ANSWER_TIMEOUT);
        return;
    }
    /* It may only be stopped, or waiting for the disk. A cancel is worth more than the status. */
    if (found && alone_can_collect(step) && !(supervisor->woken && step->facts.stop_us)) {
        if (!supervisor->woken)
            log_warning("%s: its shepherd is silent, but alone can learn the exit status, so it "
                        "is sent SIGCONT and waited for",
                        step_id_title(step->id).text);
        supervisor->woken = true;
        process_signal(supervisor->shepherd.fd, SIGCONT);
        timer_set(&supervisor->timer, ANSWER_TIMEOUT);
        return;
    }
    supervisor_count_failure(step, INCIDENT_SHEPHERD_SILENT);
    if (!found) {
        supervisor_vacate(step);
        return;
    }
    if (process_signal(supervisor->shepherd.fd, SIGKILL) < 0 && errno != ESRCH)
        log_error("%s: kill its shepherd: %m", step_id_title(step->id).text);
    supervisor_become(step, SUPERVISOR_DYING, 0);
}

void link_pass_notices(struct step *step)
{
    if (step->supervisor.state != SUPERVISOR_SHEPHERD)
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
        if (supervisor->pinged) /* it is busy, as with a wide step on a slow spool, not silent */
            timer_set(&supervisor->timer,
                      MAX(ANSWER_TIMEOUT, ev_timer_remaining(main_loop(), &supervisor->timer)));
    } else if (message->kind == CONTROL_HELLO && supervisor->state == SUPERVISOR_GREETING) {
        watch_shepherd(supervisor, take_fd(&message->fd));
        supervisor->is_parent = message->number;
        supervisor->woken = false;
        supervisor->greeted_at = monotonic_seconds();
        supervisor_become(step, SUPERVISOR_SHEPHERD, 0);
        link_pass_notices(step);
    } else if (message->kind == CONTROL_PONG && supervisor->state == SUPERVISOR_SHEPHERD) {
        supervisor->pinged = supervisor->woken = false;
        supervisor_become(step, SUPERVISOR_SHEPHERD, 0);
    } else if (message->kind == CONTROL_SYNCED) {
        step->result_synced = !step->journal_failed; /* an adopter takes the past for written */
    } else {
        stand_in_pass_on(&step->fd_store, message);
        fd_store_take_message(&step->fd_store, message);
    }
}

/* Forking many tasks on a busy node takes time, and each further try gets more of it. */
static double launch_timeout(const struct step *step)
{
    return (ANSWER_TIMEOUT + TIMEOUT_PER_TASK * step->facts.accepted.task_count) *
           (1 + step->supervisor.failures);
}

static void greet(struct step *step, int connection)
{
    struct channel *channel = &step->supervisor.channel;
    if (step->facts.placement.has_stream && !step->facts.reached[MILESTONE_STREAM_CLOSED])
        stand_in_add_step(&step->fd_store);
    channel_open(channel, connection);
    channel_send_records(channel, step->facts.log, step->facts.log_size);
    fd_store_hand_over(&step->fd_store, channel);
    channel_send(channel, CONTROL(CONTROL_BEGIN));
    supervisor_become(step, SUPERVISOR_GREETING, launch_timeout(step));
}

void link_spawn(struct step *step, bool adopting)
{
    struct err err;
    AUTO_FREE char *path = step_spec_path(step->id);
    if (step->supervisor.failures) /* the nursery may be what failed */
        nursery_retire();
    step->supervisor.ready = adopting ? spawn_stepd((const char *[]){ "--adopt", path, NULL }, &err)
                                      : nursery_order(path, &err);
    if (step->supervisor.ready >= 0)
        return;
    log_error("%s: %s", step_id_title(step->id).text, err.text);
    if (!adopting && (err.code == ENOENT || err.code == EACCES || err.code == ENOEXEC))
        drain_node_for(&err); /* every job would bounce off it */
}

void link_begin(struct step *step)
{
    if (step->supervisor.ready >= 0) {
        greet(step, take_fd(&step->supervisor.ready));
        return;
    }
    supervisor_count_failure(step, INCIDENT_SHEPHERD_DIED);
    supervisor_vacate(step);
}

static char *socket_path_of(const struct step *step)
{
    AUTO_FREE char *spec = step_spec_path(step->id);
    return spec_socket_path(spec);
}

void link_note_reply(const struct step *step)
{
    AUTO_FREE char *path = socket_path_of(step);
    mknod(path, S_IFREG | 0600, 0);
}

bool link_never_launched(const struct step *step)
{
    struct stat file;
    AUTO_FREE char *path = socket_path_of(step);
    return step->facts.accepted.task_count && !step->facts.tasks_started &&
           stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

void link_resume(struct step *step)
{
    struct err err;
    AUTO_FREE char *path = socket_path_of(step);
    int connection = unix_connect(path, SOCK_SEQPACKET, &err);
    step->supervisor.is_parent = true; /* until it says otherwise */
    if (connection >= 0)
        greet(step, connection);
    else if (shepherd_may_live(step))
        supervisor_become(step, SUPERVISOR_GREETING, FIRST_PAUSE);
    else
        supervisor_vacate(step);
}

void link_check(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    if (supervisor->state == SUPERVISOR_GREETING || supervisor->pinged) {
        replace_silent_shepherd(step);
        return;
    }
    supervisor->pinged = true;
    channel_send(&supervisor->channel, CONTROL(CONTROL_PING));
    timer_set(&supervisor->timer,
              step->facts.tasks_started ? ANSWER_TIMEOUT : launch_timeout(step));
}

void link_close(struct step *step)
{
    struct supervisor *supervisor = &step->supervisor;
    channel_close(&supervisor->channel);
    watch_shepherd(supervisor, -1);
    supervisor->is_parent = supervisor->pinged = supervisor->woken = false;
}

void link_init(struct step *step)
{
    step->supervisor.ready = -1;
    step->supervisor.channel = (struct channel){ .received = on_message, .hung_up = on_hang_up };
    ev_init(&step->supervisor.shepherd, on_shepherd_gone);
}
