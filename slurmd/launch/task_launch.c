#include "slurmd/launch/task_launch.h"

#include "common/alloc.h"
#include "common/env.h"
#include "proto/hostlist.h"
#include "slurmd/bcast/bcast.h"
#include "slurmd/binding/binding.h"
#include "slurmd/conf/node.h"
#include "slurmd/launch/file_names.h"
#include "slurmd/launch/gres.h"
#include "slurmd/launch/multi_prog.h"
#include "slurmd/mpi/mpi.h"
#include "slurmd/rpc/address.h"

#include <string.h>

/* Each task gets its own copy of its command, so this bounds what one request can make of itself.
 */
static const uint64_t MAX_MULTI_PROG_BYTES = 64 * MIB;
static const size_t MAX_MULTI_PROG_WORDS = 1 << 20;
/* The most that Linux lets a program have, with the pointers. */
static const uint64_t MAX_COMMAND_BYTES = 6 * MIB;

static uint32_t or_zero(uint32_t offset)
{
    return offset == NO_VAL32 ? 0 : offset;
}

static uint16_t port_for(struct u16s ports, uint32_t rank)
{
    return ports.count ? ports.items[rank % ports.count] : 0;
}

static uint32_t number_in(const struct strv *env, const char *name, uint32_t otherwise)
{
    uint64_t number;
    const char *text = env_get(env, name);
    return text && text_to_number(text, UINT32_MAX, &number) ? number : otherwise;
}

static const char *unsupported_feature(const struct msg_task_launch *msg)
{
    if (msg->flags & LAUNCH_PARALLEL_DEBUG)
        return "parallel debuggers";
    if (msg->flags & LAUNCH_WAIT_FOR_CHILDREN)
        return "--wait-for-children";
    if (msg->log_level > SLURM_LOG_ERROR && msg->cred.dialect >= V23_02 && !is_privileged(msg->uid))
        return "--slurmd-debug for others than root and SlurmUser";
    return mpi_refusal(msg);
}

static void describe_stream(struct step_spec *spec, const struct msg_task_launch *msg,
                            uint32_t rank)
{
    uint32_t label_offset = or_zero(msg->het.task_offset);
    int label_width = snprintf(NULL, 0, "%u", msg->tasks.items[rank].count - 1);
    struct bytes key = msg->cred.signature.value;
    spec->stream = (struct stream_spec){
        .port = port_for(msg->io_ports, rank),
        .key = xstrndup((const char *)key.data, key.size),
        .unbuffered = !(msg->flags & LAUNCH_BUFFERED_IO),
        .label_width = msg->flags & LAUNCH_LABEL_IO ? label_width : 0,
        .label_offset = label_offset,
        .pty = !!(msg->flags & LAUNCH_PTY),
        .columns = number_in(&spec->env, "SLURM_PTY_WIN_COL", 0),
        .rows = number_in(&spec->env, "SLURM_PTY_WIN_ROW", 0),
        .window_port = number_in(&spec->env, "SLURM_PTY_PORT", 0),
    };
}

/* No name means srun's stream, and a bare number the stream for that task alone. */
static char *path_for(const char *name, const struct step_spec *spec, uint32_t global_id,
                      const struct name_values *values)
{
    uint64_t only;
    if (spec->stream.pty)
        return global_id == 0 ? NULL : xstrdup("/dev/null");
    if (name && text_to_number(name, UINT32_MAX, &only))
        return only == global_id ? NULL : xstrdup("/dev/null");
    return name ? file_name_expand(name, spec->work_dir, values) : NULL;
}

/* A program that was broadcast into a folder has a name of the node's choosing. */
static void add_argument(struct strv *argv, const char *text, struct step_id id)
{
    if (!argv->count && *text && strchr(text, '\0')[-1] == '/')
        strv_take(argv, bcast_path_in(text, id.job, id.step));
    else
        strv_add(argv, text);
}

static void add_task(struct launch *launch, const struct msg_task_launch *msg, uint32_t global_id,
                     const char *job_name)
{
    struct step_spec *spec = &launch->spec;
    const struct accepted *accepted = &spec->accepted.accepted;
    struct name_values values = { .job = accepted->id.job,
                                  .step = accepted->id.step,
                                  .array_job = accepted->array_job,
                                  .array_task = accepted->array_task,
                                  .node_rank = spec->placement.placement.node_rank,
                                  .task = global_id + or_zero(msg->het.task_offset),
                                  .host = node.conf->node.host,
                                  .user = launch->cred->user_name,
                                  .job_name = job_name,
                                  .release = accepted->release,
                                  .node = node.name,
                                  .restart = accepted->id.restart,
                                  .run = accepted->run };
    struct task_spec *task = spec_add_task(spec);
    task->global_id = global_id;
    task->input = path_for(msg->stdin_name, spec, global_id, &values);
    task->output = path_for(msg->stdout_name, spec, global_id, &values);
    task->error = path_for(msg->stderr_name, spec, global_id, &values);
    env_set(&task->env, "SLURM_PROCID", "%u", values.task);
    env_set(&task->env, "SLURM_LOCALID", "%zu", spec->task_count - 1);

    /* The file's text is the second argument, and any that follow go to every program. */
    if (msg->flags & LAUNCH_MULTI_PROG && msg->argv.count > 1 &&
        multi_prog_command(msg->argv.items[1], global_id, &task->argv))
        for (uint32_t i = 2; i < msg->argv.count; i++)
            strv_add(&task->argv, msg->argv.items[i]);
}

static void set_step_variables(struct launch *launch, const struct msg_task_launch *msg,
                               struct u32s ids)
{
    struct strv *env = &launch->spec.env;
    const struct placement *placement = &launch->spec.placement.placement;
    uint32_t job = or_zero(msg->het.job) ? msg->het.job : msg->id.job;
    env_set(env, "SLURM_JOB_ID", "%u", job);
    env_set(env, "SLURM_JOBID", "%u", job);
    if (msg->id.step != STEP_INTERACTIVE) {
        env_set(env, "SLURM_STEP_ID", "%u", msg->id.step);
        env_set(env, "SLURM_STEPID", "%u", msg->id.step);
    }
    env_set(env, "SLURM_NODEID", "%u", placement->node_rank + or_zero(msg->het.node_offset));
    env_set(env, "SLURM_CPUS_ON_NODE", "%u", launch_cpu_count(launch));
    env_set(env, "SLURM_SRUN_COMM_HOST", "%s", placement->srun_address);
    env_set(env, "SLURM_LAUNCH_NODE_IPADDR", "%s", placement->srun_address);
    if (placement->reply_port)
        env_set(env, "SLURM_SRUN_COMM_PORT", "%u", placement->reply_port);

    AUTO_FREE char *list = NULL;
    size_t size;
    FILE *out = xopen_memstream(&list, &size);
    for (uint32_t i = 0; i < ids.count; i++)
        fprintf(out, "%s%u", i ? "," : "", ids.items[i] + or_zero(msg->het.task_offset));
    fclose(out);
    env_set(env, "SLURM_GTIDS", "%s", list);
    bcast_add_libraries(msg->id.job, msg->id.step, env);
}

static void add_scripts(struct step_spec *spec, const struct msg_task_launch *msg)
{
    /* The user's run inside the site's. */
    if (msg->task_prolog)
        strv_add(&spec->task_prologs, msg->task_prolog);
    if (msg->task_epilog && *msg->task_epilog)
        spec->user_epilog = xstrdup(msg->task_epilog);
}

static int bind_tasks(struct launch *launch, const struct msg_task_launch *msg, uint32_t rank,
                      struct err *err)
{
    struct binding binding;
    if (binding_plan(msg, &launch->share, rank, node.conf, &node.hardware, &binding, err) < 0)
        return -1;
    for (size_t i = 0; i < binding.env.count; i++)
        env_put(&launch->spec.env, binding.env.items[i]);
    for (uint32_t i = 0; i < binding.count; i++) {
        struct task_spec *task = &launch->spec.tasks[i];
        task->cpus = TAKE(binding.tasks[i].cpus);
        task->memory_nodes = TAKE(binding.tasks[i].memory_nodes);
        task->memory_mode = binding.tasks[i].memory_mode;
        task->binding_report = TAKE(binding.tasks[i].report);
    }
    binding_clear(&binding);
    return gres_bind_tasks(launch, msg, err);
}

static int refuse(struct err *err, int rc, const char *reason)
{
    err_fill(err, 0, "%s", reason);
    err->code = rc;
    return -1;
}

static uint64_t bytes_of(struct strings texts)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < texts.count; i++)
        bytes += strlen(texts.items[i]) + 1 + sizeof(char *);
    return bytes;
}

int task_launch_check_sizes(const struct msg_task_launch *msg, struct err *err)
{
    const char *paths[] = { msg->work_dir,    msg->stdin_name,  msg->stdout_name,
                            msg->stderr_name, msg->task_prolog, msg->task_epilog };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && strlen(paths[i]) >= PATH_MAX)
            return refuse(err, ENAMETOOLONG, "one of its paths is longer than 4095 bytes");
    if (bytes_of(msg->argv) + bytes_of(msg->env) > MAX_COMMAND_BYTES)
        return refuse(err, E2BIG, "its arguments and environment are larger than 6 MiB");
    return 0;
}

static int add_tasks(struct launch *launch, const struct msg_task_launch *msg, struct u32s ids,
                     struct err *err)
{
    const char *name = env_get(&launch->spec.env, "SLURM_JOB_NAME");
    AUTO_FREE char *job_name = xstrndup(name ?: "", PATH_MAX); /* each task's files may have it */
    size_t words = 0;
    for (uint32_t i = 0; i < ids.count; i++) {
        add_task(launch, msg, ids.items[i], job_name);
        if ((words += launch->spec.tasks[i].argv.count) > MAX_MULTI_PROG_WORDS)
            return refuse(err, E2BIG, "its --multi-prog commands have too many words");
    }
    return 0;
}

/* Returns this node's rank in the step. */
static int check_layout(const struct launch *launch, const struct msg_task_launch *msg,
                        struct err *err)
{
    int rank = hostlist_index(msg->nodes, node.name, err);
    if (rank < 0 || (uint32_t)rank >= msg->tasks.count || (uint32_t)rank != launch->share.step_rank)
        return refuse(err, RC_INVALID_NODE_NAME, "its nodes are not those of its credential");
    uint32_t count = msg->tasks.items[rank].count;
    if (!count || count > node.conf->max_tasks_per_node)
        return refuse(err, EINVAL, "it has no task here, or more than MaxTasksPerNode");
    if (msg->flags & LAUNCH_MULTI_PROG && count * bytes_of(msg->argv) > MAX_MULTI_PROG_BYTES)
        return refuse(err, E2BIG, "its --multi-prog commands are too long");
    return rank;
}

int task_launch_describe(struct launch *launch, const struct msg_task_launch *msg,
                         const union address *srun, enum dialect dialect, struct err *err)
{
    struct step_spec *spec = &launch->spec;
    int rank = check_layout(launch, msg, err);
    if (rank < 0)
        return -1;
    struct launch_options options = { msg->work_dir,
                                      msg->acct_frequency,
                                      msg->container,
                                      msg->tres_frequency,
                                      msg->open_mode,
                                      unsupported_feature(msg),
                                      msg->oom_kill_step,
                                      msg->wants_stepmgr,
                                      { msg->cpu_frequency_min, msg->cpu_frequency_max,
                                        msg->cpu_governor },
                                      msg->spank_env,
                                      msg->spank_options,
                                      msg->task_count,
                                      msg->cpus_per_task };
    launch_take_options(launch, &options);
    launch->subject.het_job = msg->het.job;
    launch_place(launch, msg->cred.step_nodes, rank, msg->id.het_component, dialect);
    struct placement *placement = &spec->placement.placement;
    placement->has_stream = true;
    placement->reply_port = port_for(msg->reply_ports, rank);
    text_copy(placement->srun_address, sizeof placement->srun_address, address_text(srun).text);
    spec->accepted.accepted.array_job = number_in(&spec->env, "SLURM_ARRAY_JOB_ID", msg->id.job);
    spec->accepted.accepted.array_task = number_in(&spec->env, "SLURM_ARRAY_TASK_ID", NOT_IN_ARRAY);

    struct u32s ids = msg->tasks.items[rank];
    struct step_id id = spec->accepted.accepted.id;
    /* The srun of 22.05 counts from the level of errors. */
    spec->log_level = msg->log_level + (msg->cred.dialect < V23_02 ? SLURM_LOG_ERROR : 0);
    describe_stream(spec, msg, rank);
    set_step_variables(launch, msg, ids);
    add_scripts(spec, msg);
    for (uint32_t i = 0; !(msg->flags & LAUNCH_MULTI_PROG) && i < msg->argv.count; i++)
        add_argument(&spec->argv, msg->argv.items[i], id);
    if (add_tasks(launch, msg, ids, err) < 0 || bind_tasks(launch, msg, rank, err) < 0)
        return -1;
    if (!spec->refusal && mpi_start(msg, id, rank, srun, spec, err) < 0) {
        err->code = RC_MPI_SETUP_FAILED;
        return -1;
    }
    return 0;
}
