/* The tables of the messages in msg_node.h. */
#include "proto/tables.h"

#define OWNER struct msg_rc
static const struct field rc_fields[] = {
    { FIELD(rc) },
    { END_OF_TABLE },
};
const struct wire_type wire_rc = WIRE_RECORD(rc_fields);

static const struct field rc_text_fields[] = {
    { FIELD(rc) },
    { FIELD(text) },
    { END_OF_TABLE },
};
const struct wire_type wire_rc_text = WIRE_RECORD(rc_text_fields);
#undef OWNER

#define OWNER struct msg_text
static const struct field text_fields[] = {
    { FIELD(text) },
    { END_OF_TABLE },
};
const struct wire_type wire_text = WIRE_RECORD(text_fields);
#undef OWNER

#define OWNER struct msg_ping_reply
static const struct field ping_reply_fields[] = {
    { FIELD(load_hundredths) },
    { FIELD(free_memory_mib) },
    { FIELD(node), .since = V26_05 },
    { END_OF_TABLE },
};
const struct wire_type wire_ping_reply = WIRE_RECORD(ping_reply_fields);
#undef OWNER

#define OWNER struct node_energy
static const struct field energy_fields[] = {
    { FIELD(base_joules) },
    { FIELD(average_watts) },
    { FIELD(joules) },
    { FIELD(watts) },
    { FIELD(previous_joules) },
    { FIELD(polled) },
    { FIELD(daemon_started), .since = V24_11 },
    { END_OF_TABLE },
};
static const struct wire_type wire_energy = WIRE_RECORD(energy_fields);
#undef OWNER

#define OWNER struct msg_energy_reply
static const struct field energy_reply_fields[] = {
    { FIELD(node) },
    { FIELD_AS(sensors, &wire_energy), .shape = SHAPE_ARRAY16 },
    { END_OF_TABLE },
};
const struct wire_type wire_energy_reply = WIRE_RECORD(energy_reply_fields);
#undef OWNER

static const struct field sensor_query_fields[] = {
    { SKIP(u16, "plugin") },
    { SKIP(u16, "seconds that a reading may be old") },
    { END_OF_TABLE },
};
const struct wire_type wire_sensor_query = { .fields = sensor_query_fields };

static int walk_gres_content(struct wire *wire, struct node_gres_list *gres)
{
    static const struct field fields[] = {
        { WHOLE("records", &wire_node_gres), .shape = SHAPE_ARRAY16 },
        { END_OF_TABLE },
    };
    uint16_t version = wire->dialect << 8;
    return wire_walk(wire, &wire_u16, &version) < 0 ? -1 : wire_walk_fields(wire, fields, gres);
}

/* The GRES are a message within the message, after its length given twice. */
static int walk_gres_block(struct wire *wire, void *gres)
{
    AUTO_BUF struct buf encoded = { 0 };
    struct wire inner = *wire;
    inner.out = wire->out ? &encoded : NULL;
    if (wire->out && walk_gres_content(&inner, gres) < 0)
        return -1;

    inner.left = buf_bytes(&encoded);
    if (wire_walk(wire, &wire_size, &inner.left.size) < 0 ||
        wire_walk(wire, &wire_bytes, &inner.left) < 0)
        return -1;
    return wire->out ? 0 : walk_gres_content(&inner, gres);
}

static const struct wire_type gres_block = { sizeof(struct node_gres_list),
                                             .walk = walk_gres_block };

#define OWNER struct msg_registration
static const struct field registration_fields[] = {
    { FIELD(now) },
    { FIELD(daemon_started) },
    { FIELD(rc) },
    { FIELD(extra), .since = V23_11 },
    { FIELD(active_features) },
    { FIELD(available_features) },
    { FIELD(hostname) },
    { FIELD(instance_id), .since = V23_11 },
    { FIELD(instance_type), .since = V23_11 },
    { FIELD(node) },
    { FIELD(arch) },
    { FIELD(specialized_cpus) },
    { FIELD(specialized_memory_mib), .since = V25_05 },
    { FIELD(os) },
    { FIELD(parameters), .since = V25_11 },
    { FIELD(cpus) },
    { FIELD(boards) },
    { FIELD(sockets) },
    { FIELD(cores_per_socket) },
    { FIELD(threads_per_core) },
    { FIELD(memory_mib) },
    { FIELD(tmp_disk_mib) },
    { FIELD(uptime_seconds) },
    { FIELD(conf_hash) },
    { FIELD(load_hundredths) },
    { FIELD(free_memory_mib) },
    { ARRAY(steps) },
    { FIELD(flags) },
    { FIELD_AS(gres, &gres_block) },
    { FIELD_AS(energy, &wire_energy) },
    { FIELD(version) },
    { FIELD(dynamic_kind) },
    { FIELD(node_line) },
    { FIELD(wanted_feature) },
    { END_OF_TABLE },
};
const struct wire_type wire_registration = WIRE_RECORD(registration_fields);
#undef OWNER

#define OWNER struct msg_registration_reply
static const struct field registration_reply_fields[] = {
    { FIELD_AS(tres, &wire_tres), .shape = SHAPE_LIST },
    { FIELD(node) },
    { END_OF_TABLE },
};
const struct wire_type wire_registration_reply = WIRE_RECORD(registration_reply_fields);
#undef OWNER

#define OWNER struct msg_node_health_check
static const struct field node_health_check_fields[] = {
    { FIELD(healthy) },
    { END_OF_TABLE },
};
const struct wire_type wire_node_health_check = WIRE_RECORD(node_health_check_fields);
#undef OWNER

#define OWNER struct msg_shutdown
static const struct field shutdown_fields[] = {
    { FIELD(options) },
    { END_OF_TABLE },
};
const struct wire_type wire_shutdown = WIRE_RECORD(shutdown_fields);
#undef OWNER

#define OWNER struct msg_reboot
static const struct field reboot_fields[] = {
    { FIELD(features) },
    { SKIP(u16, "flags") },
    { SKIP(u32, "next state"), .constant = NO_VAL32 },
    { SKIP(string, "nodes") },
    { FIELD(action), .since = V26_05 },
    { SKIP(string, "reason") },
    { END_OF_TABLE },
};
const struct wire_type wire_reboot = WIRE_RECORD(reboot_fields);
#undef OWNER

#define OWNER struct msg_power_action
static const struct field power_action_fields[] = {
    { FIELD(action) },
    { FIELD(file) },
    { FIELD(file_variable) },
    { END_OF_TABLE },
};
const struct wire_type wire_power_action = WIRE_RECORD(power_action_fields);
#undef OWNER

#define OWNER struct msg_update_node
static const struct field update_node_fields[] = {
    { SKIP(string, "certificate token"), .since = V24_11 },
    { SKIP(string, "comment") },
    { SKIP(u32, "CPU binding") },
    { SKIP(string, "extra") },
    { SKIP(string, "features") },
    { SKIP(string, "active features") },
    { SKIP(string, "GRES") },
    { SKIP(string, "cloud instance"), .since = V23_11 },
    { SKIP(string, "cloud instance type"), .since = V23_11 },
    { SKIP(string, "address") },
    { SKIP(string, "hostname") },
    { FIELD(nodes) },
    { FIELD(state) },
    { SKIP(string, "power action"), .since = V26_05 },
    { FIELD(reason) },
    { FIELD(reason_uid), .until = V22_05 },
    { SKIP(u32, "resume after"), .constant = NO_VAL32, .since = V23_02 },
    { SKIP(string, "topology"), .since = V25_05 },
    { SKIP(u32, "weight"), .constant = NO_VAL32 },
    { END_OF_TABLE },
};
const struct wire_type wire_update_node = WIRE_RECORD(update_node_fields);
#undef OWNER

#define OWNER struct msg_daemon_status_reply
static const struct field daemon_status_reply_fields[] = {
    { FIELD(started) },
    { FIELD(last_controller_message) },
    { FIELD(log_level) },
    { FIELD(cpus) },
    { FIELD(boards) },
    { FIELD(sockets) },
    { FIELD(cores_per_socket) },
    { FIELD(threads_per_core) },
    { FIELD(memory_mib) },
    { FIELD(tmp_disk_mib) },
    { FIELD(pid) },
    { FIELD(hostname) },
    { FIELD(log_file) },
    { FIELD(steps) },
    { FIELD(version) },
    { END_OF_TABLE },
};
const struct wire_type wire_daemon_status_reply = WIRE_RECORD(daemon_status_reply_fields);
#undef OWNER

#define OWNER struct msg_pid_to_job
static const struct field pid_to_job_fields[] = {
    { FIELD(pid) },
    { END_OF_TABLE },
};
const struct wire_type wire_pid_to_job = WIRE_RECORD(pid_to_job_fields);
#undef OWNER

#define OWNER struct msg_pid_to_job_reply
static const struct field pid_to_job_reply_fields[] = {
    JOB_ID,
    { FIELD(rc) },
    { END_OF_TABLE },
};
const struct wire_type wire_pid_to_job_reply = WIRE_RECORD(pid_to_job_reply_fields);
#undef OWNER

#define OWNER struct msg_caller_id
static const struct field caller_id_fields[] = {
    { FIELD(source) },           { FIELD(destination) }, { FIELD(source_port) },
    { FIELD(destination_port) }, { FIELD(family) },      { END_OF_TABLE },
};
const struct wire_type wire_caller_id = WIRE_RECORD(caller_id_fields);
#undef OWNER

#define OWNER struct msg_caller_id_reply
static const struct field caller_id_reply_fields[] = {
    JOB_ID,
    { FIELD(rc) },
    { FIELD(node) },
    { END_OF_TABLE },
};
const struct wire_type wire_caller_id_reply = WIRE_RECORD(caller_id_reply_fields);
#undef OWNER

#define OWNER struct msg_set_log_level
static const struct field set_log_level_fields[] = {
    { FIELD(level) },
    { END_OF_TABLE },
};
const struct wire_type wire_set_log_level = WIRE_RECORD(set_log_level_fields);
#undef OWNER

static const struct field set_debug_flags_fields[] = {
    { SKIP(u64, "flags to clear") },
    { SKIP(u64, "flags to set") },
    { END_OF_TABLE },
};
const struct wire_type wire_set_debug_flags = { .fields = set_debug_flags_fields };
