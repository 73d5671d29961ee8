/* The list of messages, and the dialects in which drover knows each. */
#include "proto/tables.h"

#include <string.h>

enum role {
    REQUEST,
    REPLY,
    LONG_REPLY, /* only its start is read */
};

struct message {
    enum msg_type type;
    const char *name;
    const struct wire_type *body;
    enum role role;
    enum dialect since, until;
};

static const struct wire_type no_body = { .fields = (const struct field[]){ { END_OF_TABLE } } };

/* What goes to many nodes at once comes in the oldest dialect that any of them speaks. */
#define EVERY_DIALECT DIALECT_OLDEST, DIALECT_NEWEST
#define FULL_DIALECTS V22_05, V22_05

static const struct message messages[] = {
    { MSG_REGISTRATION_REQUEST, "registration request", &no_body, REQUEST, EVERY_DIALECT },
    { MSG_REGISTRATION, "registration", &wire_registration, REQUEST, FULL_DIALECTS },
    { MSG_RECONFIGURE, "reconfigure", &no_body, REQUEST, EVERY_DIALECT },
    { MSG_SHUTDOWN, "shutdown", &wire_shutdown, REQUEST, EVERY_DIALECT },
    { MSG_PING, "ping", &no_body, REQUEST, EVERY_DIALECT },
    { MSG_HEALTH_CHECK, "health check", &no_body, REQUEST, EVERY_DIALECT },
    { MSG_REBOOT, "reboot", &wire_reboot, REQUEST, V20_11, V22_05 },
    { MSG_PING_REPLY, "ping reply", &wire_ping_reply, REPLY, EVERY_DIALECT },
    { MSG_REGISTRATION_REPLY, "registration reply", &wire_registration_reply, REPLY,
      FULL_DIALECTS },
    { MSG_JOB_INFO_REPLY, "job information", &wire_job_info_reply, LONG_REPLY, FULL_DIALECTS },
    { MSG_PID_TO_JOB, "process query", &wire_pid_to_job, REQUEST, FULL_DIALECTS },
    { MSG_PID_TO_JOB_REPLY, "process query reply", &wire_pid_to_job_reply, REPLY, FULL_DIALECTS },
    { MSG_JOB_INFO, "job query", &wire_job_info, REQUEST, FULL_DIALECTS },
    { MSG_UPDATE_JOB, "job update", &wire_update_job, REQUEST, FULL_DIALECTS },
    { MSG_UPDATE_NODE, "node update", &wire_update_node, REQUEST, FULL_DIALECTS },
    { MSG_BATCH_LAUNCH, "batch launch", &wire_batch_launch, REQUEST, FULL_DIALECTS },
    { MSG_NOTIFY, "job notice", &wire_notify, REQUEST, FULL_DIALECTS },
    { MSG_CANCEL_STEP, "step cancellation", &wire_cancel_step, REQUEST, FULL_DIALECTS },
    { MSG_STEP_COMPLETE, "step completion", &wire_step_complete, REQUEST, FULL_DIALECTS },
    { MSG_BATCH_COMPLETE, "batch completion", &wire_batch_complete, REQUEST, FULL_DIALECTS },
    { MSG_STEP_STAT, "step usage query", &wire_step_query, REQUEST, FULL_DIALECTS },
    { MSG_STEP_STAT_REPLY, "step usage", &wire_step_stat_reply, REPLY, FULL_DIALECTS },
    { MSG_REQUEUE, "requeue", &wire_requeue, REQUEST, FULL_DIALECTS },
    { MSG_DAEMON_STATUS, "daemon status query", &no_body, REQUEST, FULL_DIALECTS },
    { MSG_DAEMON_STATUS_REPLY, "daemon status", &wire_daemon_status_reply, REPLY, FULL_DIALECTS },
    { MSG_STEP_PIDS, "step process query", &wire_step_query, REQUEST, FULL_DIALECTS },
    { MSG_STEP_PIDS_REPLY, "step processes", &wire_step_pids_reply, REPLY, FULL_DIALECTS },
    { MSG_FORWARD_DATA, "forwarded data", &wire_forward_data, REQUEST, FULL_DIALECTS },
    { MSG_SUSPEND, "suspend or resume", &wire_suspend, REQUEST, FULL_DIALECTS },
    { MSG_TASK_LAUNCH, "task launch", &wire_task_launch, REQUEST, FULL_DIALECTS },
    { MSG_TASKS_STARTED, "task start", &wire_tasks_started, REQUEST, FULL_DIALECTS },
    { MSG_TASK_EXIT, "task exit", &wire_task_exit, REQUEST, FULL_DIALECTS },
    { MSG_SIGNAL_TASKS, "task signal", &wire_signal_tasks, REQUEST, FULL_DIALECTS },
    { MSG_TERMINATE_TASKS, "task termination", &wire_signal_tasks, REQUEST, FULL_DIALECTS },
    { MSG_ATTACH, "attach", &wire_attach, REQUEST, FULL_DIALECTS },
    { MSG_ATTACH_REPLY, "attach reply", &wire_attach_reply, REPLY, FULL_DIALECTS },
    { MSG_KILL_TIMELIMIT, "time limit", &wire_kill_job, REQUEST, FULL_DIALECTS },
    { MSG_TERMINATE_JOB, "job termination", &wire_kill_job, REQUEST, FULL_DIALECTS },
    { MSG_EPILOG_COMPLETE, "epilog completion", &wire_epilog_complete, REQUEST, FULL_DIALECTS },
    { MSG_ABORT_JOB, "job abort", &wire_kill_job, REQUEST, FULL_DIALECTS },
    { MSG_FILE_BCAST, "file broadcast", &wire_file_bcast, REQUEST, FULL_DIALECTS },
    { MSG_KILL_PREEMPTED, "preemption", &wire_kill_job, REQUEST, FULL_DIALECTS },
    { MSG_PROLOG_LAUNCH, "prolog launch", &wire_prolog_launch, REQUEST, FULL_DIALECTS },
    { MSG_PROLOG_COMPLETE, "prolog completion", &wire_prolog_complete, REQUEST, FULL_DIALECTS },
    { MSG_RC, "return code", &wire_rc, REPLY, EVERY_DIALECT },
    { MSG_RC_TEXT, "return code with text", &wire_rc_text, REPLY, EVERY_DIALECT },
    { MSG_FORWARD_FAILED, "forwarding failure", &no_body, REPLY, EVERY_DIALECT },
};

static const struct message *find(enum msg_type type)
{
    static const struct message unknown = { .name = "unknown message", .since = 1 };
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (messages[i].type == type)
            return &messages[i];
    return &unknown;
}

const char *msg_name(enum msg_type type)
{
    return find(type)->name;
}

bool msg_known(enum msg_type type, enum dialect dialect)
{
    const struct message *message = find(type);
    return dialect >= message->since && dialect <= message->until;
}

bool msg_is_reply(enum msg_type type)
{
    return find(type)->role != REQUEST;
}

static const struct message *find_known(enum msg_type type, enum dialect dialect, struct err *err)
{
    if (msg_known(type, dialect))
        return find(type);
    err_fill(err, EPROTONOSUPPORT, "%s (%u) in dialect %u", msg_name(type), type, dialect);
    return NULL;
}

static int decode(const struct message *message, struct wire *wire, void *msg)
{
    if (wire_walk(wire, message->body, msg) < 0)
        return err_wrap(wire->err, "%s", message->name);
    if (wire->left.size > 0 && message->role != LONG_REPLY)
        return err_set(wire->err, 0, "%s: %zu bytes follow its end", message->name,
                       wire->left.size);
    return 0;
}

void *msg_decode(enum msg_type type, enum dialect dialect, struct bytes body, struct err *err)
{
    const struct message *message = find_known(type, dialect, err);
    if (!message)
        return NULL;
    AUTO_ARENA void *msg = arena_new(message->body->size);
    uint8_t *copy = arena_alloc(msg, body.size, 1);
    if (body.size > 0)
        memcpy(copy, body.data, body.size);
    struct wire wire = { dialect, .left = { copy, body.size }, .arena = msg, .err = err };
    return decode(message, &wire, msg) < 0 ? NULL : TAKE(msg);
}

int msg_encode(enum msg_type type, enum dialect dialect, const void *msg, struct buf *out,
               struct err *err)
{
    const struct message *message = find_known(type, dialect, err);
    if (!message)
        return -1;
    struct wire wire = { dialect, .out = out, .err = err };
    if (wire_walk(&wire, message->body, (void *)msg) < 0)
        return err_wrap(err, "%s", message->name);
    return 0;
}

int msg_skip_reply(struct wire *wire, enum msg_type type)
{
    const struct message *message = find_known(type, wire->dialect, wire->err);
    if (!message)
        return -1;
    if (message->role != REPLY)
        return err_set(wire->err, 0, "a %s is not a node's reply", message->name);
    AUTO_ARENA void *msg = arena_new(message->body->size);
    struct wire inner = *wire;
    inner.arena = msg;
    if (wire_walk(&inner, message->body, msg) < 0)
        return err_wrap(wire->err, "%s", message->name);
    wire->left = inner.left;
    return 0;
}
