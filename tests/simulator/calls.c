/* The daemon's calls: to the controller, and to the node of a job's script. */
#include "tests/simulator/invariants.h"

const char *const action_names[] = {
    [ACTION_DROP] = "drop a report",
    [ACTION_KEEP] = "keep a report",
    [ACTION_HOLD] = "hold a result",
    [ACTION_UNLIST] = "register without it",
    [ACTION_NAME] = "name it in a registration",
    [ACTION_END_RUN] = "end the run",
    [ACTION_SUSPEND] = "suspend",
    [ACTION_RESUME] = "resume",
    [ACTION_SKIP_EPILOG_REPORT] = "skip the epilog report",
    [ACTION_SKIP_MEMORY] = "leave the memory",
    [ACTION_SKIP_BEGIN_TIME] = "leave the begin time",
    [ACTION_FORGET_RUN] = "forget the run",
    [ACTION_READ_JOB] = "read the job",
    [ACTION_READ_STEP] = "read the step",
    [ACTION_ASK_SCRIPT] = "ask after the script",
    [ACTION_SEND_STEP_END] = "send a step's end",
    [ACTION_SEND_RESULT] = "send the result",
    [ACTION_SEND_PROLOG] = "send the prolog report",
    [ACTION_SEND_EPILOG] = "send the epilog report",
    [ACTION_SEND_NOTE] = "send a note",
    [ACTION_SEND_REQUEUE] = "send a requeue",
    [ACTION_SEND_MEMORY] = "raise the memory",
    [ACTION_SEND_BEGIN_TIME] = "clear the begin time",
    [ACTION_SEND_NOTICE] = "send a notice",
    [ACTION_SEND_CANCEL] = "send a cancel",
};

static void trace_reply(const struct call *call)
{
    static const char *const outcomes[] = { "unanswered", "withheld",  "taken",
                                            "pointless",  "forbidden", "an unexpected code" };
    static const char *const states[] = { "no job", "pending", "running", "node failure", "ended" };
    const struct view *view = &call->reply.view;
    if (call->action.kind == ACTION_READ_JOB && call->reply.outcome == OUTCOME_TAKEN)
        TRACE("%s:   job %u: %s%s%s%s, restart %u", call->node->name, call->action.job,
              states[view->state], view->is_suspended ? ", suspended" : "",
              view->is_completing ? ", completing" : "", view->is_here ? ", here" : "",
              view->restart);
    else
        TRACE("%s:   call of %.3f: %s", call->node->name, call->sent_at,
              outcomes[call->reply.outcome]);
}

static void take_reply(void *subject)
{
    struct call *call = subject;
    struct node *node = call->node;
    struct driver *driver = &node->daemon.driver;
    enum outcome outcome = call->reply.outcome;
    if (call->daemon_life != node->life || !daemon_is_awake(node, take_reply, call))
        return;
    if (call->action.kind == ACTION_ASK_SCRIPT && outcome == OUTCOME_UNANSWERED)
        call->reply.outcome = OUTCOME_UNEXPECTED;
    else if (outcome == OUTCOME_UNANSWERED)
        driver_doubt(driver);
    else if (outcome != OUTCOME_WITHHELD && call->action.kind != ACTION_ASK_SCRIPT)
        driver_note_contact(driver, false);
    trace_reply(call);
    note_reply(node, call);
    if (call->kind == CALL_REGISTRATION)
        driver_end_attempt(driver, &driver->registration, outcome);
    else
        driver_take_reply(driver, &node->daemon.jobs[call->name.job].local, &call->reply);
}

static void end_call(struct call *call)
{
    take_reply(call);
}

static void answer_about_script(struct call *call)
{
    const struct node *node = controller.state.jobs[call->name.job].script_node ?: call->node;
    call->served_at = now;
    if (!node->daemon.is_up)
        call_fail(call);
    else if (!node->daemon.has_stalled && now >= node->cut_until)
        call_reply(call,
                   steps_run(node, call->name.job, STEP_BATCH) ? OUTCOME_TAKEN : OUTCOME_POINTLESS);
}

/* The gate has found the view to be of this run, so a write carries the view's run id. */
static bool fill_action(struct call *call)
{
    struct node *node = call->node;
    struct local_job *job = &node->daemon.jobs[call->name.job].local;
    const struct report *report = job->call.report;
    if (!driver_may_send(&node->daemon.driver, job))
        return false;
    call->action = job->call;
    call->about.run = node->last_runs[job->id];
    if (report && journal_of(report))
        call->about = journal_of(report)->about;
    else if (report)
        call->about.run = (struct true_run *)(uintptr_t)report->end.ranks.system_us;
    if (report) {
        call->step = report->end.step;
        call->status = (uint32_t)report->end.ranks.status;
    }
    if (action_is_write(job->call.kind)) {
        call->name.restart = job->call.run->state.name.restart;
        call->count = run_count(&job->call.run->state);
        call->name.id = job->view.run_id;
    }
    if (job->call.kind == ACTION_ASK_SCRIPT)
        call->arrive = answer_about_script;
    TRACE("%s: job %u: %s", node->name, job->id, action_names[job->call.kind]);
    note_action(job->call.kind);
    note_call(call);
    note_sending(call, job->id);
    check_status(call);
    return true;
}

static bool fill_registration(struct call *call)
{
    struct driver *driver = &call->node->daemon.driver;
    struct listed_step listed[MAX_JOURNALS + MAX_JOBS] = { 0 };
    size_t count = 0;
    if (!driver_may_register(driver))
        return false;
    for (struct local_job *job = driver->jobs; job; job = job->next) {
        driver_look(driver, job);
        for (struct run *run = job->runs; run; run = run->next) {
            bool is_listed = run_is_in_prolog(job, run);
            if (run->is_named && now < run->not_before)
                listed[count++] = (struct listed_step){ job->id, job->view.run_id };
            for (const struct report *report = run->reports; report; report = report->next)
                is_listed |= report_is_listed(run, report);
            if (is_listed)
                listed[count++] = (struct listed_step){ job->id, run->state.name.id };
        }
    }
    call->listed = schedule_alloc((count + 1) * sizeof *listed);
    for (size_t i = 0; i < count; i++)
        call->listed[i] = listed[i];
    call->booted_at = call->node->booted_at;
    TRACE("%s: registers, with %zu run(s)", call->node->name, count);
    note_sending(call, 0);
    check_registration(call);
    return true;
}

/* The connection is made, or refused. */
static void connect_call(void *subject)
{
    struct call *call = subject;
    struct node *node = call->node;
    if (call->daemon_life != node->life || !daemon_is_awake(node, connect_call, call))
        return;
    call->controller_life = controller.life;
    call->sent_at = now;
    if (call->kind == CALL_REGISTRATION ? fill_registration(call) : fill_action(call)) {
        call_send(call);
    } else {
        call->reply.outcome = OUTCOME_WITHHELD;
        take_reply(call);
    }
}

static void start_call(struct driver *driver, enum call_kind kind, uint32_t job)
{
    struct call *call = SCHEDULE_NEW(struct call);
    call->kind = kind;
    call->node = CONTAINER_OF(driver, struct node, daemon.driver);
    call->name.job = job;
    call->daemon_life = call->node->life;
    call->arrive = controller_serve;
    call->end = end_call;
    after(fault_strikes(FAULT_DELAY) ? between(0, MESSAGE_TIMEOUT) : between(0.0002, 0.003),
          connect_call, call);
}

void daemon_call(struct driver *driver, struct local_job *job)
{
    start_call(driver, CALL_ACTION, job->id);
}

void daemon_register(struct outbox_message *message)
{
    start_call(CONTAINER_OF(message, struct driver, registration), CALL_REGISTRATION, 0);
}
