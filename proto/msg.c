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
    enum role role;
    const char *name;
    const struct wire_type *body;
    enum dialect since, until;
};

static const struct wire_type no_body = { .fields = (const struct field[]){ { END_OF_TABLE } } };

/*
 * slurmctld sends a request for many nodes, such as REQUEST_PING, in the oldest dialect that any of
 * them speaks. drover must read those in dialects that it cannot run jobs in.
 */
#define EVERY_DIALECT DIALECT_OLDEST, DIALECT_NEWEST
#define FULLY_SPOKEN DIALECT_SPOKEN, DIALECT_NEWEST

static const struct message messages[] = {
    { MSG_REGISTRATION_REQUEST, REQUEST, "registration request", &no_body, EVERY_DIALECT },
    { MSG_REGISTRATION, REQUEST, "registration", &wire_registration, FULLY_SPOKEN },
    { MSG_RECONFIGURE, REQUEST, "reconfigure", &no_body, EVERY_DIALECT },
    { MSG_SHUTDOWN, REQUEST, "shutdown", &wire_shutdown, EVERY_DIALECT },
    { MSG_PING, REQUEST, "ping", &no_body, EVERY_DIALECT },
    { MSG_HEALTH_CHECK, REQUEST, "health check", &no_body, EVERY_DIALECT },
    { MSG_REBOOT, REQUEST, "reboot", &wire_reboot, EVERY_DIALECT },
    { MSG_PING_REPLY, REPLY, "ping reply", &wire_ping_reply, EVERY_DIALECT },
    { MSG_ENERGY_POLL, REQUEST, "energy poll", &no_body, EVERY_DIALECT },
    { MSG_ENERGY_POLL_REPLY, REPLY, "node's energy", &wire_energy_reply, EVERY_DIALECT },
    { MSG_SENSOR_QUERY, REQUEST, "sensor query", &wire_sensor_query, FULLY_SPOKEN },
    { MSG_SENSOR_REPLY, REPLY, "sensors' energy", &wire_energy_reply, FULLY_SPOKEN },
    { MSG_POWER_ACTION, REQUEST, "power action", &wire_power_action, V26_05, DIALECT_NEWEST },
    { MSG_REGISTRATION_REPLY, REPLY, "registration reply", &wire_registration_reply, FULLY_SPOKEN },
    { MSG_NODE_HEALTH_CHECK, REQUEST, "health check", &wire_node_health_check, V26_05,
      DIALECT_NEWEST },
    { MSG_JOB_INFO_REPLY, LONG_REPLY, "job information", &wire_job_info_reply, FULLY_SPOKEN },
    { MSG_STEP_INFO, REQUEST, "step query", &wire_step_info, FULLY_SPOKEN },
    { MSG_STEP_INFO_REPLY, LONG_REPLY, "step information", &wire_step_info_reply, FULLY_SPOKEN },
    { MSG_NODE_INFO, REQUEST, "node query", &wire_node_info, FULLY_SPOKEN },
    { MSG_NODE_INFO_REPLY, LONG_REPLY, "node information", &wire_node_info_reply, FULLY_SPOKEN },
    { MSG_PID_TO_JOB, REQUEST, "process query", &wire_pid_to_job, FULLY_SPOKEN },
    { MSG_PID_TO_JOB_REPLY, REPLY, "process query reply", &wire_pid_to_job_reply, FULLY_SPOKEN },
    { MSG_JOB_INFO, REQUEST, "job query", &wire_job_info, FULLY_SPOKEN },
    { MSG_UPDATE_JOB, REQUEST, "job update", &wire_update_job, FULLY_SPOKEN },
    { MSG_UPDATE_NODE, REQUEST, "node update", &wire_update_node, FULLY_SPOKEN },
    { MSG_BATCH_LAUNCH, REQUEST, "batch launch", &wire_batch_launch, FULLY_SPOKEN },
    { MSG_NOTIFY, REQUEST, "job notice", &wire_notify, FULLY_SPOKEN },
    { MSG_CANCEL_STEP, REQUEST, "step cancellation", &wire_cancel_step, FULLY_SPOKEN },
    { MSG_STEP_COMPLETE, REQUEST, "step completion", &wire_step_complete, FULLY_SPOKEN },
    { MSG_BATCH_COMPLETE, REQUEST, "batch completion", &wire_batch_complete, FULLY_SPOKEN },
    { MSG_STEP_STAT, REQUEST, "step usage query", &wire_step_query, FULLY_SPOKEN },
    { MSG_STEP_STAT_REPLY, REPLY, "step usage", &wire_step_stat_reply, FULLY_SPOKEN },
    { MSG_REQUEUE, REQUEST, "requeue", &wire_requeue, FULLY_SPOKEN },
    { MSG_DAEMON_STATUS, REQUEST, "daemon status query", &no_body, FULLY_SPOKEN },
    { MSG_DAEMON_STATUS_REPLY, REPLY, "daemon status", &wire_daemon_status_reply, FULLY_SPOKEN },
    { MSG_STEP_PIDS, REQUEST, "step process query", &wire_step_query, FULLY_SPOKEN },
    { MSG_STEP_PIDS_REPLY, REPLY, "step processes", &wire_step_pids_reply, FULLY_SPOKEN },
    { MSG_FORWARD_DATA, REQUEST, "forwarded data", &wire_forward_data, FULLY_SPOKEN },
    { MSG_SUSPEND, REQUEST, "suspend or resume", &wire_suspend, FULLY_SPOKEN },
    { MSG_TASK_LAUNCH, REQUEST, "task launch", &wire_task_launch, FULLY_SPOKEN },
    { MSG_TASKS_STARTED, REQUEST, "task start", &wire_tasks_started, FULLY_SPOKEN },
    { MSG_TASK_EXIT, REQUEST, "task exit", &wire_task_exit, FULLY_SPOKEN },
    { MSG_SIGNAL_TASKS, REQUEST, "task signal", &wire_signal_tasks, FULLY_SPOKEN },
    { MSG_TERMINATE_TASKS, REQUEST, "task termination", &wire_signal_tasks, FULLY_SPOKEN },
    { MSG_ATTACH, REQUEST, "attach", &wire_attach, FULLY_SPOKEN },
    { MSG_ATTACH_REPLY, REPLY, "attach reply", &wire_attach_reply, FULLY_SPOKEN },
    { MSG_KILL_TIMELIMIT, REQUEST, "time limit", &wire_kill_job, FULLY_SPOKEN },
    { MSG_RESIZE_MEMORY, REQUEST, "new memory limit", &wire_resize_memory, V26_05, DIALECT_NEWEST },
    { MSG_MEMORY_RESIZED, REQUEST, "outcome of a new memory limit", &wire_memory_resized, V26_05,
      DIALECT_NEWEST },
    { MSG_TERMINATE_JOB, REQUEST, "job termination", &wire_kill_job, FULLY_SPOKEN },
    { MSG_EPILOG_COMPLETE, REQUEST, "epilog completion", &wire_epilog_complete, FULLY_SPOKEN },
    { MSG_ABORT_JOB, REQUEST, "job abort", &wire_kill_job, FULLY_SPOKEN },
    { MSG_FILE_BCAST, REQUEST, "file broadcast", &wire_file_bcast, FULLY_SPOKEN },
    { MSG_KILL_PREEMPTED, REQUEST, "preemption", &wire_kill_job, FULLY_SPOKEN },
    { MSG_PROLOG_LAUNCH, REQUEST, "prolog launch", &wire_prolog_launch, FULLY_SPOKEN },
    { MSG_PROLOG_COMPLETE, REQUEST, "prolog completion", &wire_prolog_complete, FULLY_SPOKEN },
    { MSG_X11_CLIENT, REQUEST, "X11 connection", &wire_x11_client, FULLY_SPOKEN },
    { MSG_CONFIG, REQUEST, "configuration query", &wire_config, FULLY_SPOKEN },
    { MSG_CONFIG_REPLY, LONG_REPLY, "configuration", &wire_config_reply, FULLY_SPOKEN },
    { MSG_CONFIG_FILES, REQUEST, "query for files", &wire_config_files_query, FULLY_SPOKEN },
    { MSG_CONFIG_FILES_REPLY, REPLY, "configuration files", &wire_config_files, FULLY_SPOKEN },
    { MSG_RECONFIGURE_WITH_FILES, REQUEST, "new configuration", &wire_config_files, V21_08,
      DIALECT_NEWEST },
    { MSG_CALLER_ID, REQUEST, "connection query", &wire_caller_id, FULLY_SPOKEN },
    { MSG_CALLER_ID_REPLY, REPLY, "connection's job", &wire_caller_id_reply, FULLY_SPOKEN },
    { MSG_SET_LOG_LEVEL, REQUEST, "new log level", &wire_set_log_level, FULLY_SPOKEN },
    { MSG_SET_DEBUG_FLAGS, REQUEST, "new debug flags", &wire_set_debug_flags, FULLY_SPOKEN },
    { MSG_RC, REPLY, "return code", &wire_rc, EVERY_DIALECT },
    { MSG_RC_TEXT, REPLY, "return code with text", &wire_rc_text, EVERY_DIALECT },
    { MSG_FORWARD_FAILED, REPLY, "forwarding failure", &no_body, EVERY_DIALECT },
    { MSG_WHY, REQUEST, "question about a job", &wire_text, FULLY_SPOKEN },
    { MSG_WHY_REPLY, REPLY, "answer about a job", &wire_text, FULLY_SPOKEN },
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
