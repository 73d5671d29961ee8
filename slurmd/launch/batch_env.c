#include "slurmd/launch/batch_env.h"

#include "common/alloc.h"
#include "common/env.h"
#include "proto/hostlist.h"
#include "slurmd/node.h"

#include <inttypes.h>

/* A number for each of the job's nodes. */
struct per_node {
    uint32_t *of;
    size_t count;
};

static struct per_node expand_cpus(const struct cpu_runs *runs)
{
    struct per_node cpus = { 0 };
    for (uint32_t i = 0; i < MIN(runs->values.count, runs->repeats.count); i++) {
        size_t repeats = MIN(runs->repeats.items[i], HOSTLIST_MOST_NAMES - cpus.count);
        cpus.of = xreallocarray(cpus.of, cpus.count + repeats, sizeof *cpus.of);
        while (repeats--)
            cpus.of[cpus.count++] = runs->values.items[i];
    }
    return cpus;
}

/* As "4(x2),1". */
static void set_runs(struct strv *env, const char *name, struct per_node numbers)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (size_t first = 0, end; first < numbers.count; first = end) {
        for (end = first; end < numbers.count && numbers.of[end] == numbers.of[first];)
            end++;
        fprintf(out, "%s%u", first ? "," : "", numbers.of[first]);
        if (end - first > 1)
            fprintf(out, "(x%zu)", end - first);
    }
    fclose(out);
    env_set(env, name, "%s", text);
}

/* Gives each node with room up to `most` more tasks, in order. Returns how many are left. */
static uint64_t deal(struct per_node tasks, const uint32_t *room, uint32_t most, uint64_t left)
{
    for (size_t i = 0; i < tasks.count; i++) {
        uint32_t given = MIN(MIN(most, left), room[i] - tasks.of[i]);
        tasks.of[i] += given;
        left -= given;
    }
    return left;
}

/* Slurm's block distribution: in rounds or, with CR_Pack_Nodes, node by node; the excess evenly. */
static void lay_out_blocks(struct per_node tasks, const uint32_t *room, uint64_t left)
{
    left = deal(tasks, room, 1, left);
    for (uint64_t before = 0; left && left != before;) {
        before = left;
        left = deal(tasks, room, node.conf->pack_nodes ? UINT32_MAX : 1, left);
    }
    for (size_t i = 0; i < tasks.count; i++)
        tasks.of[i] += left / tasks.count + (i < left % tasks.count);
}

/* With --distribution=arbitrary, the list names a node once for each task. */
static void lay_out_listed(struct per_node tasks, const char *listed, const char *nodes)
{
    struct err ignored;
    AUTO_STRV struct strv names = { 0 };
    hostlist_expand(listed, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        int rank = hostlist_index(nodes, names.items[i], &ignored);
        if (rank >= 0 && (size_t)rank < tasks.count)
            tasks.of[rank]++;
    }
}

static void set_layout(struct strv *env, const struct msg_batch_launch *launch)
{
    struct per_node cpus = expand_cpus(&launch->cpus);
    struct per_node tasks = { xcalloc(cpus.count, sizeof *tasks.of), cpus.count };
    uint32_t own_cpus = cpus.count ? cpus.of[0] : 0;
    uint32_t per_task =
        launch->cpus_per_task && launch->cpus_per_task != NO_VAL16 ? launch->cpus_per_task : 1;
    env_set(env, "SLURM_JOB_NUM_NODES", "%zu", cpus.count);
    env_set(env, "SLURM_NNODES", "%zu", cpus.count);
    env_set(env, "SLURM_CPUS_ON_NODE", "%u", own_cpus);
    set_runs(env, "SLURM_JOB_CPUS_PER_NODE", cpus);
    if (env_get(env, "SLURM_CPUS_PER_TASK"))
        env_set(env, "SLURM_CPUS_PER_TASK", "%u", per_task);

    uint64_t fitting = 0;
    for (size_t i = 0; i < cpus.count; i++) {
        fitting += cpus.of[i] / per_task;
        cpus.of[i] = MAX(cpus.of[i] / per_task, 1);
    }
    const char *listed = env_get(env, "SLURM_ARBITRARY_NODELIST");
    if (listed)
        lay_out_listed(tasks, listed, launch->nodes);
    else
        lay_out_blocks(tasks, cpus.of, launch->task_count ? launch->task_count : fitting);
    set_runs(env, "SLURM_TASKS_PER_NODE", tasks);
    free(cpus.of);
    free(tasks.of);
}

static void set_text(struct strv *env, const char *name, const char *text)
{
    if (text)
        env_set(env, name, "%s", text);
}

static void set_default(struct strv *env, const char *name, uint32_t number)
{
    if (number && !env_get(env, name))
        env_set(env, name, "%u", number);
}

void batch_env_fill(struct strv *env, const struct msg_batch_launch *launch)
{
    static const char *const fixed[] = { "ENVIRONMENT=BATCH", "SLURM_PROCID=0", "SLURM_LOCALID=0",
                                         "SLURM_NODEID=0", "SLURM_GTIDS=0" };
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        env_put(env, fixed[i]);
    set_text(env, "HOSTNAME", node.name);
    set_text(env, "SLURM_CLUSTER_NAME", node.conf->cluster_name);
    set_text(env, "SLURM_JOB_NODELIST", launch->nodes);
    set_text(env, "SLURM_NODELIST", launch->nodes);
    set_text(env, "SLURM_NODE_ALIASES", launch->alias_list ? launch->alias_list : "(null)");
    set_text(env, "SLURM_JOB_PARTITION", launch->partition);
    set_text(env, "SLURM_JOB_ACCOUNT", launch->account);
    set_text(env, "SLURM_JOB_QOS", launch->qos);
    set_text(env, "SLURM_JOB_RESERVATION", launch->reservation);
    set_text(env, "SLURM_OVERCOMMIT", launch->overcommit ? "1" : NULL);
    env_set(env, "SLURM_JOB_ID", "%u", launch->job);
    env_set(env, "SLURM_JOBID", "%u", launch->job);
    set_default(env, "SLURM_NTASKS", launch->task_count);
    set_default(env, "SLURM_NPROCS", launch->task_count);
    if (launch->restart_count)
        env_set(env, "SLURM_RESTART_COUNT", "%u", launch->restart_count);
    if (launch->array_task != NO_VAL32) {
        env_set(env, "SLURM_ARRAY_JOB_ID", "%u", launch->array_job);
        env_set(env, "SLURM_ARRAY_TASK_ID", "%u", launch->array_task);
    }
    uint64_t memory = launch->requested_memory_mib;
    if (memory)
        env_set(env, memory & MEMORY_PER_CPU ? "SLURM_MEM_PER_CPU" : "SLURM_MEM_PER_NODE",
                "%" PRIu64, memory & ~MEMORY_PER_CPU);
    set_layout(env, launch);
}
