/* The tables of job and sbcast credentials. */
#include "proto/cred_token.h"
#include "proto/tables.h"

#define OWNER struct cpu_runs
static const struct field cpu_runs_fields[] = {
    { FIELD(values.count) },
    { ARRAY(values), .length = AT(values.count), .omit_empty = true },
    { ARRAY(repeats), .length = AT(values.count), .omit_empty = true },
    { END_OF_TABLE },
};
const struct wire_type wire_cpu_runs = WIRE_RECORD(cpu_runs_fields);
#undef OWNER

#define OWNER struct memory_runs
static const struct field memory_runs_fields[] = {
    { FIELD(values.count) },
    { ARRAY(values), .length = AT(values.count), .omit_empty = true },
    { ARRAY(repeats), .length = AT(values.count), .omit_empty = true },
    { END_OF_TABLE },
};
static const struct wire_type memory_runs = WIRE_RECORD(memory_runs_fields);
#undef OWNER

#define OWNER struct job_cred
static const struct field job_cred_fields[] = {
    { FIELD(id) },
    { FIELD(uid) },
    { FIELD(gid) },
    { FIELD(user_name) },
    { FIELD(gecos) },
    { FIELD(home) },
    { FIELD(shell) },
    { ARRAY(gids) },
    { ARRAY(group_names) },
    { FIELD_AS(job_gres, &wire_job_gres), .shape = SHAPE_ARRAY16 },
    { FIELD_AS(step_gres, &wire_step_gres), .shape = SHAPE_ARRAY16 },
    { FIELD(core_spec) },
    { FIELD(account) },
    { ARRAY(node_addresses), .since = V23_11 },
    { FIELD(alias_list) },
    { FIELD(comment) },
    { FIELD(constraints) },
    { FIELD(job_ends), .since = V23_02 },
    { FIELD(extra), .since = V23_02 },
    { FIELD(exclusive), .since = V26_05 },
    { FIELD(oversubscribe), .since = V23_02 },
    { FIELD(partition) },
    { FIELD(qos), .since = V26_05 },
    { FIELD(reservation) },
    { FIELD(restart_count) },
    { FIELD(job_started), .since = V23_02 },
    { FIELD(stderr_name) },
    { FIELD(stdin_name) },
    { FIELD(stdout_name) },
    { FIELD(step_nodes) },
    { FIELD(x11) },
    { FIELD(created) },
    { FIELD(core_count) },
    { FIELD(job_cores) },
    { FIELD(step_cores) },
    { FIELD_AS(sockets.count, &wire_count16) },
    { ARRAY(cores_per_socket), .length = AT(sockets.count), .omit_empty = true },
    { ARRAY(sockets), .length = AT(sockets.count), .omit_empty = true },
    { ARRAY(shape_repeats), .length = AT(sockets.count), .omit_empty = true },
    { FIELD_AS(cpus, &wire_cpu_runs) },
    { FIELD(job_node_count) },
    { FIELD(job_task_count) },
    { FIELD(job_nodes) },
    { FIELD(licenses), .since = V23_02 },
    { FIELD_AS(job_memory, &memory_runs) },
    { FIELD_AS(step_memory, &memory_runs) },
    { FIELD(selinux_context) },
    { FIELD(switch_data), .since = V24_11 },
    { END_OF_TABLE },
};
#undef OWNER

#define OWNER struct bcast_cred
static const struct field bcast_cred_fields[] = {
    { FIELD(run), .since = V25_11 },
    { FIELD(job), .since = V25_11 },
    { FIELD(step), .since = V25_11 },
    { SKIP(u32, "component"), .constant = NO_VAL32, .since = V25_11 },
    { FIELD(uid), .since = V23_11 },
    { FIELD(gid), .since = V23_11 },
    { FIELD(user_name), .since = V23_11 },
    { FIELD(gecos), .since = V23_11 },
    { FIELD(home), .since = V23_11 },
    { FIELD(shell), .since = V23_11 },
    { ARRAY(gids), .since = V23_11 },
    { ARRAY(group_names), .since = V23_11 },
    { FIELD(created) },
    { FIELD(expires) },
    { FIELD(job), .until = V25_05 },
    { FIELD(het_job) },
    { FIELD(step), .until = V25_05 },
    { FIELD(uid), .until = V23_02 },
    { FIELD(gid), .until = V23_02 },
    { FIELD(user_name), .until = V23_02 },
    { ARRAY(gids), .until = V23_02 },
    { FIELD(nodes) },
    { END_OF_TABLE },
};
#undef OWNER

/* Walks `fields`, and then the signature that covers their bytes. A token holds them itself. */
static int walk_signed(struct wire *wire, const struct field *fields, void *cred,
                       struct signature *signature)
{
    struct bytes start = wire->left;
    if (!signature->is_token && wire_walk_fields(wire, fields, cred) < 0)
        return -1;
    if (!wire->out)
        signature->covered = (struct bytes){ start.data, start.size - wire->left.size };
    return wire_walk(wire, &wire_bytes, &signature->value);
}

static int walk_job_cred(struct wire *wire, void *value)
{
    struct job_cred *cred = value;
    if (!wire->out)
        cred->dialect = wire->dialect;
    if (!wire->out && cred_token_follows(wire))
        return cred_token_read_job(wire, job_cred_fields, cred);
    return walk_signed(wire, job_cred_fields, cred, &cred->signature);
}

static int walk_job_cred_in(enum dialect dialect, struct wire *wire, struct job_cred *cred)
{
    struct wire inner = *wire;
    inner.dialect = dialect;
    if (walk_job_cred(&inner, cred) < 0)
        return -1;
    wire->left = inner.left;
    return 0;
}

/*
 * slurmctld packs a credential for RESPONSE_JOB_STEP_CREATE, and srun copies it unchanged into
 * REQUEST_LAUNCH_TASKS, after the version that it was packed in. That version can be wrong: inside
 * an allocation srun 26.05 gives its own, though the controller used an older one for older nodes.
 */
static int walk_versioned_job_cred(struct wire *wire, void *value)
{
    struct job_cred *cred = value;
    uint16_t version = (cred->dialect ? cred->dialect : wire->dialect) << 8;
    if (wire_walk(wire, &wire_u16, &version) < 0)
        return -1;
    enum dialect dialect = version >> 8;
    if (!dialect_is_supported(dialect))
        return err_set(wire->err, EPROTONOSUPPORT, "dialect %u", dialect);
    if (walk_job_cred_in(dialect, wire, cred) == 0)
        return 0;
    if (wire->out || dialect != V26_05)
        return -1;
    *cred = (struct job_cred){ 0 };
    return walk_job_cred_in(V25_11, wire, cred); /* the layout of 24.11 and 25.05 too */
}

static int walk_bcast_cred(struct wire *wire, void *value)
{
    struct bcast_cred *cred = value;
    if (!wire->out && cred_token_follows(wire))
        return cred_token_read_bcast(wire, cred);
    return walk_signed(wire, bcast_cred_fields, cred, &cred->signature);
}

const struct wire_type wire_job_cred = { sizeof(struct job_cred), .walk = walk_job_cred };
const struct wire_type wire_versioned_job_cred = { sizeof(struct job_cred),
                                                   .walk = walk_versioned_job_cred };
const struct wire_type wire_bcast_cred = { sizeof(struct bcast_cred), .walk = walk_bcast_cred };
