#include "slurmd/steps/host.h"

#include "common/alloc.h"
#include "common/crashpoint.h"
#include "common/loop.h"
#include "common/unix_socket.h"
#include "slurmd/conf/node.h"
#include "slurmd/scripts/spawn.h"
#include "stepd/shared/host_link.h"
#include "stepd/shared/verdict.h"

#include <signal.h>
#include <sys/socket.h>

static const double USUAL_PATIENCE = 300, RETRY = 1; /* seconds */

struct host_tie {
    struct step *step;
    enum {
        STARTING, /* of an extern step; the link is the one that it was started with */
        IDLE,
        CALLING,
        ENDING,
    } state;
    double since;
    ev_io process, link;
    ev_timer deadline;
};

static void untie(struct step *step)
{
    AUTO_FREE struct host_tie *tie = TAKE(step->host);
    if (!tie)
        return;
    io_close(&tie->process);
    io_close(&tie->link);
    ev_timer_stop(main_loop(), &tie->deadline);
}

static void become(struct host_tie *tie, int state)
{
    tie->state = state;
    tie->since = monotonic_seconds();
    step_poke(tie->step);
}

static void note_loss(struct step *step, enum incident_kind kind, const struct host_state *state)
{
    AUTO_FREE char *where = host_whereabouts(state);
    AUTO_FREE char *line = xasprintf(
        "drover: %s: the host of its plugins %s%s, so their last calls are left out",
        step_id_title(step->id).text, kind == INCIDENT_HOST_HUNG ? "hung" : "died", where);
    struct record record = { .type = RECORD_INCIDENT, .incident = { kind, 1 } };
    text_copy(record.incident.detail, sizeof record.incident.detail, where);
    step_notice(step, line);
    step_record(step, &record);
}

static void finish(struct step *step)
{
    struct host_state state;
    const struct facts *facts = &step->facts;
    bool is_told =
        (facts->failure && !facts->tasks_started) || facts->incidents[INCIDENT_HOST_HUNG];
    untie(step);
    if (host_read_state(node.run_dir, step->id, &state) && !state.has_finished && !is_told)
        note_loss(step, INCIDENT_HOST_DIED, &state);
    step_reach(step, MILESTONE_HOST_GONE);
}

static void take_messages(struct host_tie *tie)
{
    struct step *step = tie->step;
    struct host_message message;
    int got = 0;
    while (ev_is_active(&tie->link) && (got = host_receive(tie->link.fd, &message)) > 0)
        if (message.kind == HOST_NOTICE) {
            step_notice(step, message.text);
        } else if (message.kind == HOST_DONE && tie->state == CALLING) {
            step_mark_task(step, message.task, MARK_HOST_TOLD);
            become(tie, IDLE);
        } else if (message.kind == HOST_FAILED) {
            struct err err;
            err_fill(&err, 0, "%s", message.text);
            step_fail_launch(step, FAULT_NODE, STAGE_PLUGINS, &err);
        }
    if (got < 0)
        io_close(&tie->link);
}

static void on_link(UNUSED struct ev_loop *loop, ev_io *link, UNUSED int events)
{
    struct host_tie *tie = CONTAINER_OF(link, struct host_tie, link);
    struct step *step = tie->step;
    take_messages(tie);
    if (tie->state == STARTING) /* it says one thing, or dies */
        untie(step);
    step_poke(step);
}

static void on_ended(UNUSED struct ev_loop *loop, ev_io *process, UNUSED int events)
{
    struct host_tie *tie = CONTAINER_OF(process, struct host_tie, process);
    struct host_state state;
    take_messages(tie);
    if (host_read_state(node.run_dir, tie->step->id, &state) && state.pid > 1)
        killpg(state.pid, SIGKILL); /* what its plugins have left running */
    finish(tie->step);
}

static void kill_host(const struct step *step, const struct host_state *state)
{
    AUTO_FREE char *path = host_state_path(node.run_dir, step->id);
    AUTO_CLOSE int process = process_open_lock_holder(path);
    if (process >= 0 && state->pid > 1) /* with the helpers that it may be waiting for */
        killpg(state->pid, SIGKILL);
    if (process >= 0)
        process_signal(process, SIGKILL);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    struct host_tie *tie = CONTAINER_OF(deadline, struct host_tie, deadline);
    struct host_state state;
    host_read_state(node.run_dir, tie->step->id, &state);
    note_loss(tie->step, INCIDENT_HOST_HUNG, &state);
    kill_host(tie->step, &state);
    finish(tie->step);
}

static struct host_tie *tie_to(struct step *step, int state, int link, int process)
{
    struct host_tie *tie = step->host = NEW(struct host_tie);
    *tie = (struct host_tie){ step, state, monotonic_seconds() };
    ev_io_init(&tie->link, on_link, link, EV_READ);
    ev_io_start(main_loop(), &tie->link);
    ev_io_init(&tie->process, on_ended, MAX(process, 0), EV_READ);
    if (process >= 0)
        ev_io_start(main_loop(), &tie->process);
    ev_init(&tie->deadline, on_deadline);
    ev_set_priority(&tie->deadline, EV_MINPRI); /* an answer that has come is read first */
    return tie;
}

/* It is on record first, since no plugin is to be initialised twice. */
static void start(struct step *step)
{
    struct err err;
    AUTO_FREE char *spec = step_spec_path(step->id);
    step_reach(step, MILESTONE_HOST_STARTED);
    int link = spawn_stepd((const char *[]){ "--hook", "host", spec, NULL }, &err);
    if (link < 0)
        step_fail_launch(step, FAULT_NODE, "host", &err);
    else
        tie_to(step, STARTING, link, -1);
}

static void find(struct step *step)
{
    AUTO_FREE char *state = host_state_path(node.run_dir, step->id);
    AUTO_FREE char *socket = host_socket_path(node.run_dir, step->id);
    struct err err;
    AUTO_CLOSE int process = process_open_lock_holder(state);
    if (process < 0 && errno == ESRCH) {
        finish(step);
        return;
    }
    int link = process < 0 ? err_set(&err, errno, "look for its host")
                           : unix_connect(socket, SOCK_SEQPACKET, &err);
    if (link >= 0) {
        tie_to(step, IDLE, link, take_fd(&process));
    } else if (err.code == ECONNREFUSED || err.code == ENOENT) { /* a plugin has closed it */
        process_signal(process, SIGKILL);
        finish(step);
    } else {
        log_error("%s: %s", step_id_title(step->id).text, err.text);
        timer_set(&step->poke, RETRY);
    }
}

/* Returns the count of tasks if there is none. */
static uint32_t next_ended_task(const struct facts *facts)
{
    for (uint32_t i = 0; i < facts->accepted.task_count; i++) {
        const struct task_facts *task = &facts->tasks[i];
        if (task->end.source && task->start.pid && !task->marked[MARK_HOST_TOLD] &&
            (!facts->accepted.has_task_epilog || task->marked[MARK_EPILOG_DONE]))
            return i;
    }
    return facts->accepted.task_count;
}

/* If it cannot be sent, the host's end or the deadline follows. */
static void ask(struct host_tie *tie, int state, struct host_message message)
{
    if (ev_is_active(&tie->link))
        host_send(tie->link.fd, message);
    crash_point("after_host_request", NULL);
    become(tie, state);
}

static void go_on(struct host_tie *tie, uint32_t task)
{
    const struct facts *facts = &tie->step->facts;
    if (tie->state == IDLE && task < facts->accepted.task_count) {
        int status = task_has_status(facts, task) ? facts->tasks[task].end.status : NO_STATUS;
        ask(tie, CALLING, (struct host_message){ HOST_TASK_ENDED, task, status });
    } else if (tie->state == IDLE && facts->reached[MILESTONE_ONLY_HOST_LEFT]) {
        ask(tie, ENDING, (struct host_message){ HOST_STEP_ENDED });
    }
}

/* A stop leaves KillWait. That of an extern step is only the end of its job. */
static void set_deadline(struct host_tie *tie)
{
    const struct facts *facts = &tie->step->facts;
    double spent = monotonic_seconds() - tie->since;
    double left = (node.conf->epilog_timeout ?: USUAL_PATIENCE) - spent;
    if (facts->stop_us && (facts->accepted.task_count || tie->state == STARTING)) {
        double stopped_for = MAX((double)(wall_clock_us() - facts->stop_us) / 1e6, 0);
        left = MIN(left, facts->accepted.kill_wait - MIN(spent, stopped_for));
    }
    ev_timer_stop(main_loop(), &tie->deadline);
    if (tie->state != IDLE && (tie->state != STARTING || facts->stop_us))
        timer_set(&tie->deadline, MAX(left, 0));
}

void host_advance(struct step *step)
{
    const struct facts *facts = &step->facts;
    if (!facts_await_host(facts) || facts->result_us) {
        untie(step);
        return;
    }
    if (!facts->accepted.task_count && !facts->reached[MILESTONE_HOST_STARTED] &&
        !ending_needs_only_kills(facts))
        start(step);
    uint32_t task = next_ended_task(facts);
    if (!step->host &&
        (facts->reached[MILESTONE_ONLY_HOST_LEFT] || task < facts->accepted.task_count))
        find(step);
    if (!step->host)
        return;
    go_on(step->host, task);
    set_deadline(step->host);
}

void host_remove(const struct step *step)
{
    if (!step->facts.accepted.has_host)
        return;
    AUTO_FREE char *path = host_state_path(node.run_dir, step->id);
    AUTO_FREE char *socket = host_socket_path(node.run_dir, step->id);
    AUTO_FREE char *spec = host_spec_path(node.run_dir, step->id);
    process_kill_lock_holder(path);
    unlink(spec);
    unlink(socket);
    unlink(path);
}
