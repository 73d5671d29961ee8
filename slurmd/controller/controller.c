#include "slurmd/controller/controller.h"

#include "common/loop.h"
#include "slurmd/controller/outbox.h"
#include "slurmd/jobs/settling.h"
#include "slurmd/node.h"
#include "slurmd/rpc/call.h"

#include <utlist.h>

struct controller_call {
    enum msg_type type;
    struct buf body;
    size_t target, tries;
    double started;
    controller_answered *answered;
    void *context;
    struct controller_call *prev, *next;
};

static struct controller_call *under_way;
static size_t in_use;
static struct err trouble;
static int64_t last_heard_us;

static const struct conf_controller *controller_at(size_t index)
{
    return &node.conf->controllers[index % node.conf->controller_count];
}

void controller_heard(void)
{
    last_heard_us = wall_clock_us();
    outbox_hurry();
    settling_advance();
}

static void finish(struct controller_call *call, struct answer *answer)
{
    DL_DELETE(under_way, call);
    call->answered(call->context, answer);
    buf_clear(&call->body);
    free(call);
}

static bool is_standing_by(int rc)
{
    return rc == RC_IN_STANDBY || rc == RC_USE_BACKUP || rc == RC_CONTROLLER_BUSY ||
           rc == RC_AUTHENTICATION || rc == RC_PROTOCOL_VERSION;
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
    return is_standing_by(answer->rc) ? err_set(err, 0, "%s", rc_text(answer->rc)) : 0;
}

static void try_next(struct controller_call *call);

static void on_reply(void *context, const struct frame *reply, const struct err *failure)
{
    struct controller_call *call = context;
    struct answer answer = { 0 };
    struct err err = failure ? *failure : (struct err){ 0 };
    if (!failure && read_answer(reply, &answer, &err) == 0) {
        if (*trouble.text)
            log_info("controller %s answers again", controller_at(call->target)->name);
        *trouble.text = '\0';
        in_use = call->target;
        finish(call, &answer);
        controller_heard();
    } else if (++call->tries < node.conf->controller_count) {
        call->target = (call->target + 1) % node.conf->controller_count;
        try_next(call);
    } else {
        if (!*trouble.text)
            log_error("no controller takes %s; it is kept and tried again: %s: %s",
                      msg_name(call->type), controller_at(call->target)->name, err.text);
        trouble = err;
        finish(call, NULL);
    }
    arena_free(answer.body);
}

static void try_next(struct controller_call *call)
{
    const struct conf *conf = node.conf;
    const char *floating = conf->controller_address;
    call_start(&(struct call_plan){
        .host = floating ? floating : controller_at(call->target)->address,
        .port = conf->controller_port + wall_clock_us() % MAX(conf->controller_port_count, 1),
        .frame = { .dialect = DIALECT_SPOKEN, .type = call->type, .body = buf_bytes(&call->body) },
        .reader = conf->slurm_uid,
        .answer = call->type == MSG_EPILOG_COMPLETE ? ANSWER_NONE : ANSWER_TRUSTED,
        .timeout = conf->message_timeout,
        .done = on_reply,
        .context = call });
}

void controller_call(enum msg_type type, const void *msg, controller_answered *answered,
                     void *context)
{
    struct controller_call *call = NEW(struct controller_call);
    *call = (struct controller_call){ type, .target = in_use, .started = monotonic_seconds(),
                                      .answered = answered, .context = context };
    struct err err;
    if (msg_encode(type, DIALECT_SPOKEN, msg, &call->body, &err) < 0) {
        fprintf(stderr, "cannot encode drover's own %s: %s\n", msg_name(type), err.text);
        abort();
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
