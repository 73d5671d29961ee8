/* The tables of the messages in msg_step.h. */
#include "proto/tables.h"

#define SWITCH_NONE 100

#define OWNER struct u32s
static const struct field node_tasks_fields[] = {
    { FIELD_AS(count, &wire_count16) },
    { WHOLE("ids", &wire_u32), .shape = SHAPE_ARRAY, .length = AT(count) },
    { END_OF_TABLE },
};
static const struct wire_type node_tasks = WIRE_RECORD(node_tasks_fields);
#undef OWNER

#define OWNER struct u32s
static const struct field het_node_tasks_fields[] = {
    { WHOLE("ids", &wire_u32), .shape = SHAPE_ARRAY },
    { END_OF_TABLE },
};
static const struct wire_type het_node_tasks = WIRE_RECORD(het_node_tasks_fields);
#undef OWNER

#define OWNER struct spank_option
static const struct field spank_option_fields[] = {
    { FIELD(type) },
    { FIELD(name) },
    { FIELD(value) },
    { END_OF_TABLE },
};
static const struct wire_type spank_option = WIRE_RECORD(spank_option_fields);
#undef OWNER

static bool has_components(const void *launch)
{
    const struct het_layout *het = &((const struct msg_task_launch *)launch)->het;
    return het->offset < NO_VAL32 && het->step_count > 0;
}

/* Newer dialects have no id for "none". */
static int walk_optional_mpi(struct wire *wire, void *value)
{
    uint32_t *plugin = value;
    uint32_t sent = *plugin == MPI_PLUGIN_NONE ? NO_VAL32 : *plugin;
    if (wire_walk(wire, &wire_u32, &sent) < 0)
        return -1;
    if (!wire->out)
        *plugin = sent == NO_VAL32 ? MPI_PLUGIN_NONE : sent;
    return 0;
}

static const struct wire_type optional_mpi = { sizeof(uint32_t), .width = 4,
                                               .walk = walk_optional_mpi };

/* These two take no bytes: they draw conclusions from what has been read. */
static int refuse_switch(struct wire *wire, void *value)
{
    const struct msg_task_launch *launch = value;
    return launch->cred.switch_data.size ? err_set(wire->err, EPROTONOSUPPORT, "SwitchType") : 0;
}

static int notice_stepmgr(struct wire *wire, void *value)
{
    struct msg_task_launch *launch = value;
    if (!wire->out && launch->stepmgr_node)
        launch->wants_stepmgr = true;
    return 0;
}

static const struct wire_type no_switch = { .walk = refuse_switch };
static const struct wire_type named_stepmgr = { .walk = notice_stepmgr };

#define OWNER struct msg_task_launch
static const struct field task_launch_fields[] = {
    { FIELD(id) },
    { FIELD(uid), .until = V23_02, .otherwise = AT(cred.uid) },
    { FIELD(gid), .until = V23_02, .otherwise = AT(cred.gid) },
    { FIELD(user_name), .until = V23_02, .otherwise = AT(cred.user_name) },
    { ARRAY(gids) },
    { FIELD(het.node_offset) },
    { FIELD(het.job) },
    { FIELD_AS(het.tasks, &het_node_tasks), .shape = SHAPE_LIST },
    { ITEMS(het.task_components), .shape = SHAPE_LIST },
    { FIELD(het.offset) },
    { FIELD(het.step_count) },
    { ARRAY(het.step_task_counts), .when = has_components, .since = V25_05 },
    { FIELD(het.task_offset) },
    { FIELD(het.nodes) },
    { FIELD(mpi_plugin), .until = V23_02 },
    { FIELD_AS(mpi_plugin, &optional_mpi), .since = V23_11 },
    { FIELD(task_count) },
    { FIELD(tasks_per_board) },
    { FIELD(tasks_per_core) },
    { FIELD(tasks_per_tres) },
    { FIELD(tasks_per_socket) },
    { FIELD(job_memory_mib) },
    { FIELD(step_memory_mib) },
    { FIELD(tasks.count) },
    { FIELD(cpus_per_task) },
    { ARRAY(task_cpus.values), .since = V23_11 },
    { ARRAY(task_cpus.repeats), .length = AT(task_cpus.values.count), .since = V23_11 },
    { FIELD(tres_per_task) },
    { FIELD(threads_per_core) },
    { FIELD(distribution) },
    { FIELD(node_cpus) },
    { FIELD(core_spec) },
    { FIELD(accel_bind_flags) },
    { FIELD_AS(cred, &wire_versioned_job_cred) },
    { FIELD_AS(tasks, &node_tasks), .shape = SHAPE_REPEAT, .length = AT(tasks.count) },
    { ITEMS(reply_ports), .shape = SHAPE_ARRAY16 },
    { FIELD(origin) },
    { ARRAY(env) },
    { ARRAY(spank_env) },
    { FIELD(container) },
    { FIELD(work_dir) },
    { FIELD(cpu_bind_flags) },
    { FIELD(cpu_bind) },
    { FIELD(memory_bind_flags) },
    { FIELD(memory_bind) },
    { ARRAY(argv) },
    { FIELD(flags) },
    { FIELD(stdout_name) },
    { FIELD(stderr_name) },
    { FIELD(stdin_name) },
    { ITEMS(io_ports), .shape = SHAPE_ARRAY16 },
    { SKIP(string, "TLS certificate"), .since = V25_05 },
    { FIELD(profile) },
    { FIELD(task_prolog) },
    { FIELD(task_epilog) },
    { FIELD(log_level) },
    { SKIP(u32, "SwitchType other than switch/none"), .constant = SWITCH_NONE, .fixed = true,
      .until = V23_02 },
    { WHOLE("credential", &no_switch) },
    { SKIP(string, "options tag"), .text = "job_options" },
    { FIELD_AS(spank_options, &spank_option), .shape = SHAPE_ARRAY },
    { FIELD(alias_list), .until = V23_02, .otherwise = AT(cred.alias_list) },
    { SKIP(string, "alias list"), .since = V23_11, .until = V24_11 },
    { FIELD(nodes) },
    { FIELD(open_mode) },
    { FIELD(acct_frequency) },
    { FIELD(cpu_frequency_min) },
    { FIELD(cpu_frequency_max) },
    { FIELD(cpu_governor) },
    { SKIP(select, "select plugin"), .constant = SELECT_CONS_TRES, .until = V22_05 },
    { FIELD(tres_bind) },
    { FIELD(tres_frequency) },
    { FIELD_AS(x11, &wire_x11) },
    { FIELD(stepmgr_node), .since = V24_05 },
    { FIELD(oom_kill_step), .since = V24_11 },
    { FIELD_AS(wants_stepmgr, &wire_stepmgr), .since = V24_05 },
    { WHOLE("step manager", &named_stepmgr) },
    { END_OF_TABLE },
};
const struct wire_type wire_task_launch = WIRE_RECORD(task_launch_fields);
#undef OWNER

#define OWNER struct msg_tasks_started
static const struct field tasks_started_fields[] = {
    { FIELD(id) },         { FIELD(rc) },   { FIELD(node) },
    { FIELD(pids.count) }, { ARRAY(pids) }, { ARRAY(tasks), .length = AT(pids.count) },
    { END_OF_TABLE },
};
const struct wire_type wire_tasks_started = WIRE_RECORD(tasks_started_fields);
#undef OWNER

#define OWNER struct msg_task_exit
static const struct field task_exit_fields[] = {
    { FIELD(status) }, { FIELD(tasks.count) }, { ARRAY(tasks) }, { FIELD(id) }, { END_OF_TABLE },
};
const struct wire_type wire_task_exit = WIRE_RECORD(task_exit_fields);
#undef OWNER

#define OWNER struct msg_signal_tasks
static const struct field signal_tasks_fields[] = {
    { FIELD(id) },
    { FIELD(flags) },
    { FIELD(signal) },
    { END_OF_TABLE },
};
const struct wire_type wire_signal_tasks = WIRE_RECORD(signal_tasks_fields);
#undef OWNER

#define OWNER struct msg_cancel_step
static const struct field cancel_step_fields[] = {
    { FIELD(id) },
    { SKIP(string, "job as text") },
    { SKIP(string, "sibling cluster") },
    { FIELD(signal) },
    { FIELD(flags) },
    { END_OF_TABLE },
};
const struct wire_type wire_cancel_step = WIRE_RECORD(cancel_step_fields);
#undef OWNER

#define OWNER struct msg_step_complete
static const struct field step_complete_fields[] = {
    { FIELD(id) },
    { FIELD(first_rank) },
    { FIELD(last_rank) },
    { FIELD(status) },
    { FIELD_AS(acct, &wire_acct), .shape = SHAPE_OPTIONAL },
    { FIELD(for_stepmgr), .since = V24_05 },
    { END_OF_TABLE },
};
const struct wire_type wire_step_complete = WIRE_RECORD(step_complete_fields);
#undef OWNER

#define OWNER struct msg_attach
static const struct field attach_fields[] = {
    { SKIP(string, "TLS certificate"), .since = V25_05 },
    { FIELD(id) },
    { FIELD(cred.signature.value), .since = V23_11 },
    { ITEMS(reply_ports), .shape = SHAPE_ARRAY16 },
    { ITEMS(io_ports), .shape = SHAPE_ARRAY16 },
    { FIELD_AS(cred, &wire_job_cred), .until = V23_02 },
    { END_OF_TABLE },
};
const struct wire_type wire_attach = WIRE_RECORD(attach_fields);
#undef OWNER

#define OWNER struct msg_attach_reply
static const struct field attach_reply_fields[] = {
    { FIELD(node) },
    { FIELD(rc) },
    { FIELD(tasks.count) },
    { ARRAY(tasks) },
    { ARRAY(pids), .length = AT(tasks.count) },
    { ITEMS(programs), .shape = SHAPE_REPEAT, .length = AT(tasks.count) },
    { END_OF_TABLE },
};
const struct wire_type wire_attach_reply = WIRE_RECORD(attach_reply_fields);
#undef OWNER

#define OWNER struct msg_step_query
static const struct field step_query_fields[] = {
    { FIELD(id) },
    { END_OF_TABLE },
};
const struct wire_type wire_step_query = WIRE_RECORD(step_query_fields);
#undef OWNER

#define OWNER struct msg_step_pids_reply
static const struct field step_pids_reply_fields[] = {
    { FIELD(node) },
    { ARRAY(pids) },
    { END_OF_TABLE },
};
const struct wire_type wire_step_pids_reply = WIRE_RECORD(step_pids_reply_fields);
#undef OWNER

#define OWNER struct msg_step_stat_reply
static const struct field step_stat_reply_fields[] = {
    { FIELD(rc) },   { FIELD(task_count) }, { FIELD_AS(acct, &wire_acct), .shape = SHAPE_OPTIONAL },
    { FIELD(node) }, { ARRAY(pids) },       { END_OF_TABLE },
};
const struct wire_type wire_step_stat_reply = WIRE_RECORD(step_stat_reply_fields);
#undef OWNER

#define OWNER struct msg_forward_data
static const struct field forward_data_fields[] = {
    { FIELD(socket_path) },
    { FIELD_AS(data.size, &wire_size) },
    { FIELD(data) },
    { END_OF_TABLE },
};
const struct wire_type wire_forward_data = WIRE_RECORD(forward_data_fields);
#undef OWNER

#define OWNER struct msg_file_bcast
static const struct field file_bcast_fields[] = {
    { FIELD(block_number) },
    { FIELD(compression) },
    { FIELD(flags) },
    { FIELD(mode) },
    { FIELD(uid) },
    { FIELD(user_name) },
    { FIELD(gid) },
    { FIELD(accessed) },
    { FIELD(modified) },
    { FIELD(path) },
    { FIELD(executable), .since = V24_05 },
    { FIELD_AS(block.size, &wire_size) },
    { FIELD(plain_size) },
    { FIELD(offset) },
    { FIELD(file_size) },
    { FIELD(block) },
    { FIELD_AS(cred, &wire_bcast_cred) },
    { END_OF_TABLE },
};
const struct wire_type wire_file_bcast = WIRE_RECORD(file_bcast_fields);
#undef OWNER
