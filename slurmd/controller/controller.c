/* Picks the controller and the dialect for each message, and keeps track of how calls go. */
#include "slurmd/controller/controller.h"

#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/probe.h"
#include "slurmd/controller/registration.h"

#include <utlist.h>

struct driver driver;

struct controller_call {
    struct controller_question question;
    bool probes; /* each controller, before sending to it */
    bool is_withheld;
    enum dialect dialect;
    struct buf bodies[DIALECT_NEWEST - DIALECT_SPOKEN + 1]; /* in all that it may be sent in */
    size_t target, tries;
    double started;
    struct controller_call *prev, *next;
};

static struct controller_call *under_way;
static size_t in_use;
static struct err trouble;
static int64_t last_heard_us;

/* A controller that was away, or hung up, may have been replaced by another release. */
static enum dialect spoken = DIALECT_SPOKEN;
static bool in_doubt = true;

enum dialect controller_dialect(void)
{
    return spoken;
}

static struct buf *body_in(struct controller_call *call, enum dialect dialect)
{
    return &call->bodies[dialect - DIALECT_SPOKEN];
}

static const struct conf_controller *controller_at(size_t index)
{
    return &node.conf->controllers[index % node.conf->controller_count];
}

void controller_heard(bool has_called)
{
    last_heard_us = wall_clock_us();
    driver_note_contact(&driver, has_called);
}

enum outcome outcome_of(const struct answer *answer)
{
    if (!answer)
        return OUTCOME_UNANSWERED;
    if (answer->is_withheld)
        return OUTCOME_WITHHELD;
    return answer->rc == RC_OK ? OUTCOME_TAKEN : OUTCOME_UNEXPECTED;
}

struct slurm_step slurm_step_in(const struct run *run, const struct step_end *end)
{
    struct slurm_step id = slurm_step_of(run->state.name.job, end->step);
    id.run = run->state.name.id;
    if (end->step != NO_VAL32)
        id.het_component = end->het_component;
    return id;
}

static void finish(struct controller_call *call, struct answer *answer)
{
    DL_DELETE(under_way, call);
    call->question.answered(call->question.context, answer);
    for (size_t i = 0; i < COUNT_OF(call->bodies); i++)
        buf_clear(&call->bodies[i]);
    free(call);
}

static bool is_standing_by(int rc)
{
    return rc == RC_IN_STANDBY || rc == RC_USE_BACKUP || rc == RC_CONTROLLER_BUSY;
}

static int read_answer(const struct frame *reply, struct answer *answer, struct err *err)
{
    if (!reply)
        return 0;
    answer->type = reply->type;
    if (!(answer->body = msg_decode(reply->type, reply->dialect, reply->body, err)))
        return -1;
    if (reply->type == MSG_RC || reply->type == MSG_RC_TEXT)
        answer->rc = ((struct msg_rc *)answer->body)->rc;
    if (is_standing_by(answer->rc) || answer->rc == RC_AUTHENTICATION ||
        answer->rc == RC_PROTOCOL_VERSION)
        return err_set(err, 0, "%s", rc_text(answer->rc));
    return 0;
}

static void try_next(struct controller_call *call);

static void fail_over(struct controller_call *call, const struct err *why)
{
    driver_doubt(&driver);
    if (++call->tries < node.conf->controller_count) {
        call->target = (call->target + 1) % node.conf->controller_count;
        try_next(call);
        return;
    }
    /* Again if the controller is back but cannot be spoken to, which waiting will not mend. */
    if (!*trouble.text || (trouble.code && !why->code))
        log_error("no controller takes %s; it is kept and tried again: %s: %s",
                  msg_name(call->question.type), controller_at(call->target)->name, why->text);
    trouble = *why;
    finish(call, NULL);
}

/* The controller sends in the dialect of the node's last registration. */
static void adopt_dialect(const struct controller_call *call)
{
    in_doubt = false;
    if (call->dialect == spoken)
        return;
    spoken = call->dialect;
    if (call->question.type != MSG_REGISTRATION)
        registration_renew();
}

static void on_reply(void *context, const struct frame *reply, const struct err *failure)
{
    struct controller_call *call = context;
    struct answer answer = { 0 };
    struct err err;
    if (call->is_withheld) {
        finish(call, &(struct answer){ .is_withheld = true });
    } else if (failure || read_answer(reply, &answer, &err) < 0) {
        in_doubt |= !is_standing_by(answer.rc);
        fail_over(call, failure ? failure : &err);
    } else {
        if (*trouble.text)
            log_info("controller %s answers again", controller_at(call->target)->name);
        *trouble.text = '\0';
        in_use = call->target;
        if (call->probes)
            adopt_dialect(call);
        finish(call, &answer);
        controller_heard(false);
    }
    arena_free(answer.body);
}

static const char *host_of(const struct controller_call *call)
{
    const char *floating = node.conf->controller_address;
    return floating ? floating : controller_at(call->target)->address;
}

static bool may_send(void *context)
{
    struct controller_call *call = context;
    const struct controller_question *question = &call->question;
    call->is_withheld = question->may_send && !question->may_send(question->context);
    return !call->is_withheld;
}

static void send_call(struct controller_call *call)
{
    struct call_plan plan = plan_for_controller(host_of(call), call->dialect, call->question.type,
                                                buf_bytes(body_in(call, call->dialect)));
    plan.may_send = may_send;
    plan.done = on_reply;
    plan.context = call;
    call_start(&plan);
}

static void on_probed(void *context, enum dialect found, const struct err *failure)
{
    struct controller_call *call = context;
    if (failure) {
        fail_over(call, failure);
        return;
    }
    call->dialect = found;
    send_call(call);
}

static void try_next(struct controller_call *call)
{
    if (call->probes)
        probe_start(host_of(call), spoken, on_probed, call);
    else
        send_call(call);
}

static void encode(struct controller_call *call, enum dialect dialect, const void *msg)
{
    struct err err;
    if (msg_encode(call->question.type, dialect, msg, body_in(call, dialect), &err) < 0) {
        fprintf(stderr, "cannot encode drover's own %s: %s\n", msg_name(call->question.type),
                err.text);
        abort();
    }
}

void controller_call(const struct controller_question *question)
{
    struct controller_call *call = NEW(struct controller_call);
    *call = (struct controller_call){ *question, in_doubt, .dialect = spoken, .target = in_use,
                                      .started = monotonic_seconds() };
    for (enum dialect dialect = DIALECT_SPOKEN; dialect_is_supported(dialect); dialect++) {
        if (!call->probes && dialect != call->dialect)
            continue;
        if (question->tailor)
            question->tailor(question->msg, dialect);
        encode(call, dialect, question->msg);
    }
    DL_APPEND(under_way, call);
    try_next(call);
}

struct controller_status controller_status(void)
{
    return (struct controller_status){
        .name = controller_at(in_use)->name,
        .trouble = *trouble.text ? trouble.text : NULL,
        .waiting_for = under_way ? monotonic_seconds() - under_way->started : 0,
        .last_heard_us = last_heard_us,
    };
}
