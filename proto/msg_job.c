/* The tables of the messages that start and end jobs. */
#include "proto/tables.h"

#include <string.h>

/* Only the environment shows it. */
static int walk_batch_stepmgr(struct wire *wire, void *value)
{
    static const char variable[] = "SLURM_STEPMGR=";
    struct msg_batch_launch *launch = value;
    for (uint32_t i = 0; !wire->out && i < launch->env.count; i++)
        launch->wants_stepmgr |= strncmp(launch->env.items[i], variable, strlen(variable)) == 0;
    return 0;
}

static const struct wire_type batch_stepmgr = { .walk = walk_batch_stepmgr };

#define OWNER struct msg_batch_launch
static const struct field batch_launch_fields[] = {
    { FIELD(job), .until = V25_05, .otherwise = AT(cred.id.job) },
    { FIELD(het_job) },
    { FIELD(uid), .until = V23_02, .otherwise = AT(cred.uid) },
    { FIELD(gid), .until = V23_02, .otherwise = AT(cred.gid) },
    { FIELD(user_name), .until = V23_02, .otherwise = AT(cred.user_name) },
    { ARRAY(gids) },
    { FIELD(partition) },
    { FIELD(task_count) },
    { FIELD(requested_memory_mib) },
    { FIELD(open_mode) },
    { FIELD(overcommit) },
    { FIELD(array_job) },
    { FIELD(array_task) },
    { FIELD(acct_frequency) },
    { FIELD(container) },
    { FIELD(cpu_bind_flags) },
    { FIELD(cpus_per_task) },
    { FIELD(restart_count) },
    { FIELD(core_spec) },
    { FIELD_AS(cpus, &wire_cpu_runs) },
    { FIELD(alias_list), .until = V23_02, .otherwise = AT(cred.alias_list) },
    { SKIP(string, "alias list"), .since = V23_11, .until = V24_05 },
    { FIELD(cpu_bind) },
    { FIELD(nodes) },
    { FIELD(script) },
    { FIELD(work_dir) },
    { FIELD(stderr_name) },
    { FIELD(stdin_name) },
    { FIELD(stdout_name) },
    { FIELD(argv.count) },
    { ARRAY(argv) },
    { ARRAY(spank_env) },
    { FIELD(env.count) },
    { ARRAY(env) },
    { FIELD(job_memory_mib) },
    { FIELD_AS(cred, &wire_versioned_job_cred) },
    { SKIP(select, "select plugin"), .constant = SELECT_CONS_TRES, .until = V22_05 },
    { FIELD(account) },
    { FIELD(qos) },
    { FIELD(reservation) },
    { FIELD(profile) },
    { FIELD(tres_bind) },
    { FIELD(tres_frequency) },
    { FIELD(tres_per_task), .since = V25_05 },
    { FIELD(cpu_frequency_min), .since = V24_11 },
    { FIELD(cpu_frequency_max), .since = V24_11 },
    { FIELD(cpu_governor), .since = V24_11 },
    { FIELD(oom_kill_step), .since = V24_11 },
    { WHOLE("step manager", &batch_stepmgr), .since = V24_05 },
    { END_OF_TABLE },
};
const struct wire_type wire_batch_launch = WIRE_RECORD(batch_launch_fields);
#undef OWNER

#define OWNER struct msg_batch_complete
static const struct field batch_complete_fields[] = {
    { FIELD_AS(acct, &wire_acct), .shape = SHAPE_OPTIONAL },
    { FIELD(job), .until = V25_05 },
    { FIELD(status) },
    { FIELD(node_rc) },
    { FIELD(run), .since = V25_11 },
    { FIELD(job), .since = V25_11 },
    { SKIP(u32, "step"), .constant = SLURM_STEP_BATCH, .since = V25_11 },
    { SKIP(u32, "component"), .constant = NO_VAL32, .since = V25_11 },
    { FIELD(uid) },
    { FIELD(node) },
    { END_OF_TABLE },
};
const struct wire_type wire_batch_complete = WIRE_RECORD(batch_complete_fields);
#undef OWNER

#define OWNER struct x11_forwarding
static const struct field x11_fields[] = {
    { FIELD(flags) },  { FIELD(alloc_host) },  { FIELD(alloc_port) }, { FIELD(cookie) },
    { FIELD(target) }, { FIELD(target_port) }, { END_OF_TABLE },
};
const struct wire_type wire_x11 = WIRE_RECORD(x11_fields);
#undef OWNER

#define OWNER struct msg_x11_client
static const struct field x11_client_fields[] = {
    JOB_ID, { SKIP(u32, "flags") }, { FIELD(port) }, { FIELD(target) }, { END_OF_TABLE },
};
const struct wire_type wire_x11_client = WIRE_RECORD(x11_client_fields);
#undef OWNER

#define OWNER struct msg_prolog_launch
static const struct field prolog_launch_fields[] = {
    { SKIP(string, "TLS certificate"), .since = V25_05 },
    { FIELD_AS(gres, &wire_prolog_gres), .shape = SHAPE_ARRAY16, .until = V24_11 },
    { FIELD_AS(gres, &wire_prolog_gres), .shape = SHAPE_LIST, .since = V25_05 },
    { FIELD(job), .until = V25_05, .otherwise = AT(cred.id.job) },
    { FIELD(het_job) },
    { FIELD(uid) },
    { FIELD(gid) },
    { FIELD(alias_list), .until = V23_02, .otherwise = AT(cred.alias_list) },
    { SKIP(string, "alias list"), .since = V23_11, .until = V24_11 },
    { FIELD(nodes) },
    { FIELD(stderr_name), .until = V23_02, .otherwise = AT(cred.stderr_name) },
    { FIELD(stdout_name), .until = V23_02, .otherwise = AT(cred.stdout_name) },
    { FIELD(work_dir) },
    { FIELD_AS(x11, &wire_x11) },
    { ARRAY(spank_env) },
    { FIELD_AS(cred, &wire_job_cred) },
    { FIELD(user_name), .until = V23_02, .otherwise = AT(cred.user_name) },
    { FIELD_AS(wants_stepmgr, &wire_stepmgr), .since = V24_05 },
    { END_OF_TABLE },
};
const struct wire_type wire_prolog_launch = WIRE_RECORD(prolog_launch_fields);
#undef OWNER

#define OWNER struct msg_prolog_complete
static const struct field prolog_complete_fields[] = {
    JOB_ID,
    { FIELD(node) },
    { FIELD(rc) },
    { END_OF_TABLE },
};
const struct wire_type wire_prolog_complete = WIRE_RECORD(prolog_complete_fields);
#undef OWNER

#define OWNER struct msg_kill_job
static const struct field kill_job_fields[] = {
    { FIELD_AS(cred, &wire_job_cred), .shape = SHAPE_OPTIONAL },
    { FIELD(details) },
    { FIELD(derived_status) },
    { FIELD(status) },
    { FIELD_AS(gres, &wire_prolog_gres), .shape = SHAPE_ARRAY16, .until = V24_11 },
    { FIELD_AS(gres, &wire_prolog_gres), .shape = SHAPE_LIST, .since = V25_05 },
    { FIELD(id) },
    { FIELD(het_job) },
    { FIELD(job_state) },
    { FIELD(uid) },
    { FIELD(gid) },
    { FIELD(nodes) },
    { SKIP(select, "select plugin"), .constant = SELECT_CONS_TRES, .until = V22_05 },
    { ARRAY(spank_env) },
    { FIELD(started) },
    { FIELD(revoked) },
    { FIELD(work_dir) },
    { END_OF_TABLE },
};
const struct wire_type wire_kill_job = WIRE_RECORD(kill_job_fields);
#undef OWNER

#define OWNER struct msg_epilog_complete
static const struct field epilog_complete_fields[] = {
    JOB_ID,
    { FIELD(rc) },
    { FIELD(node) },
    { END_OF_TABLE },
};
const struct wire_type wire_epilog_complete = WIRE_RECORD(epilog_complete_fields);
#undef OWNER

#define OWNER struct msg_requeue
static const struct field requeue_fields[] = {
    JOB_ID,
    { SKIP(string, "job as text") },
    { FIELD(flags) },
    { END_OF_TABLE },
};
const struct wire_type wire_requeue = WIRE_RECORD(requeue_fields);
#undef OWNER

#define OWNER struct msg_suspend
static const struct field suspend_fields[] = {
    { FIELD(indefinite), .until = V23_02 },
    { FIELD(core_spec), .until = V23_02 },
    JOB_ID,
    { FIELD(operation) },
    { END_OF_TABLE },
};
const struct wire_type wire_suspend = WIRE_RECORD(suspend_fields);
#undef OWNER

#define OWNER struct msg_notify
static const struct field notify_fields[] = {
    { FIELD(id) },
    { FIELD(text) },
    { END_OF_TABLE },
};
const struct wire_type wire_notify = WIRE_RECORD(notify_fields);
#undef OWNER

#define OWNER struct msg_resize_memory
static const struct field resize_memory_fields[] = {
    { FIELD(id) },
    { FIELD(memory_mib) },
    { FIELD(wants_report) },
    { END_OF_TABLE },
};
const struct wire_type wire_resize_memory = WIRE_RECORD(resize_memory_fields);
#undef OWNER

#define OWNER struct msg_memory_resized
static const struct field memory_resized_fields[] = {
    { FIELD(id) },         { FIELD(node) },
    { FIELD(memory_mib) }, { SKIP(u8, "for all of the job's nodes") },
    { FIELD(rc) },         { END_OF_TABLE },
};
const struct wire_type wire_memory_resized = WIRE_RECORD(memory_resized_fields);
#undef OWNER
