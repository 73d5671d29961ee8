#include "slurmd/mpi/plan.h"

#include "common/alloc.h"
#include "common/env.h"
#include "proto/codes.h"
#include "proto/dialect.h"
#include "proto/hostlist.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/address.h"
#include "slurmd/steps/tree.h"
#include "stepd/shared/hook_link.h"
#include "stepd/shared/mpi_link.h"

#include <string.h>

struct fence_place plan_fence_place(uint32_t node_index, uint32_t node_count, uint32_t width)
{
    struct tree_place place = tree_place_of(node_index + 1, node_count + 1, width);
    return (struct fence_place){ MAX(place.parent, 0) - 1, place.descendants };
}

/* Stock nodes in the step must get the same. */
static uint32_t fence_width(const struct step_spec *spec)
{
    uint32_t asked = mpi_plan_number(&spec->env, "SLURM_PMI2_TREE_WIDTH", 0);
    if (asked >= 2)
        return asked;
    return node.conf->tree_width_given ? node.conf->tree_width
                                       : dialect_tree_width(spec->placement.placement.dialect);
}

static bool is_heterogeneous(const struct msg_task_launch *launch)
{
    return launch->het.offset != NO_VAL32 && launch->het.tasks.count;
}

static uint32_t first_rank(const struct msg_task_launch *launch)
{
    return is_heterogeneous(launch) ? launch->het.task_offset : 0;
}

/* "0,1;2,3" */
static void plan_ranks(struct strv *plan, const char *name, const struct u32s *nodes, size_t count,
                       uint32_t offset)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (size_t n = 0; n < count; n++)
        for (size_t i = 0; i < nodes[n].count; i++)
            fprintf(out, "%s%u", i ? "," : n ? ";" : "", nodes[n].items[i] + offset);
    fclose(out);
    env_set(plan, name, "%s", text);
}

static void copy_variable(struct strv *plan, const char *name, const struct strv *env,
                          const char *variable)
{
    if (env_get(env, variable))
        env_set(plan, name, "%s", env_get(env, variable));
}

/* For what srun has put in the environment for the server alone. */
static int move_variable(struct strv *plan, const char *name, struct strv *env,
                         const char *variable, struct err *err)
{
    if (!env_get(env, variable))
        return err_set(err, EINVAL, "srun has not set %s", variable);
    copy_variable(plan, name, env, variable);
    env_unset(env, variable);
    return 0;
}

static int plan_pmi2(const struct msg_task_launch *launch, uint32_t node_rank,
                     struct step_spec *spec, struct strv *plan, struct err *err)
{
    struct strv *env = &spec->env;
    if (move_variable(plan, "nodes", env, "SLURM_PMI2_STEP_NODES", err) < 0 ||
        move_variable(plan, "mapping", env, "SLURM_PMI2_PROC_MAPPING", err) < 0 ||
        move_variable(plan, "srun_port", env, "SLURM_PMI2_SRUN_PORT", err) < 0)
        return -1;
    copy_variable(plan, "reserved_ports", env, "SLURM_STEP_RESV_PORTS");
    copy_variable(plan, "ring_width", env, "SLURM_PMIX_RING_WIDTH");
    copy_variable(plan, "verbose", env, "PMI_DEBUG");

    uint32_t index = node_rank + (is_heterogeneous(launch) ? launch->het.node_offset : 0);
    int count = hostlist_count(env_get(plan, "nodes"), err);
    if (count < 0)
        return err_wrap(err, "the step's nodes");
    if (index >= (uint32_t)count)
        return err_set(err, EINVAL, "this is node %u of a step with %d", index, count);
    struct fence_place place = plan_fence_place(index, count, fence_width(spec));
    env_set(plan, "node", "%u", index);
    env_set(plan, "parent", "%u", place.parent);
    env_set(plan, "nodes_below", "%u", place.nodes_below);

    env_set(env, "PMI_JOBID", "%s", env_get(plan, "name"));
    env_set(env, "PMI_SIZE", "%s", env_get(plan, "size"));
    const struct u32s *ranks = &launch->tasks.items[node_rank];
    for (size_t i = 0; i < spec->task_count; i++)
        env_set(&spec->tasks[i].env, "PMI_RANK", "%u", ranks->items[i] + first_rank(launch));
    return 0;
}

/* PMIxEnv */
static void add_site_variables(struct strv *env)
{
    AUTO_FREE char *list = xstrdup(node.conf->pmix_variables ?: "");
    for (char *rest = list, *entry; (entry = strtok_r(rest, ";", &rest));)
        if (strchr(entry, '='))
            env_put(env, entry);
}

static int plan_pmix(const struct msg_task_launch *launch, struct step_spec *spec,
                     struct strv *plan, struct err *err)
{
    const char *nodes = is_heterogeneous(launch) ? launch->het.nodes : launch->nodes;
    const struct task_layout *layout =
        is_heterogeneous(launch) ? &launch->het.tasks : &launch->tasks;
    int index = hostlist_index(nodes, node.name, err);
    if (index < 0)
        return err_wrap(err, "the step's nodes");
    env_set(plan, "nodes", "%s", nodes);
    env_set(plan, "node", "%d", index);
    plan_ranks(plan, "layout", layout->items, layout->count, 0);
    copy_variable(plan, "srun_port", &spec->env, "SLURM_PMIXP_ABORT_AGENT_PORT");
    if (node.conf->pmix_library)
        env_set(plan, "library", "%s", node.conf->pmix_library);
    if (node.conf->pmix_timeout)
        env_set(plan, "timeout", "%u", node.conf->pmix_timeout);
    add_site_variables(&spec->env);

    const char *base = env_get(&spec->env, "SLURM_PMIX_TMPDIR");
    env_set(plan, "scratch", "%s/pmix.%s.%s", base && *base == '/' ? base : node.conf->pmix_folder ?: node.conf->tmp_fs,
            env_get(plan, "name"), text_nonce().text);
    return 0;
}

int plan_server(const struct msg_task_launch *launch, struct step_id id, uint32_t node_rank,
                const union address *srun, struct step_spec *spec, struct strv *plan,
                struct err *err)
{
    const struct accepted *who = &spec->accepted.accepted;
    bool pmi2 = launch->mpi_plugin == MPI_PLUGIN_PMI2;
    uint32_t leader = launch->het.job && launch->het.job != NO_VAL32 ? launch->het.job : id.job;
    AUTO_FREE char *user = hook_identity(who->uid, who->gid, spec->groups.items, spec->groups.count,
                                         spec->namespace.pin);
    env_set(plan, "kind", "%s", pmi2 ? "pmi2" : "pmix");
    env_set(plan, "identity", "%s", user);
    env_set(plan, "uid", "%u", who->uid);
    env_set(plan, "run_dir", "%s", node.run_dir);
    env_set(plan, "leader", "%u", leader);
    env_set(plan, "name", "%u.%u", leader, id.step);
    env_set(plan, "srun_host", "%s", address_text(srun).text);
    env_set(plan, "size", "%u",
            is_heterogeneous(launch) ? launch->het.task_components.count : launch->task_count);
    plan_ranks(plan, "ranks", &launch->tasks.items[node_rank], 1, first_rank(launch));
    return pmi2 ? plan_pmi2(launch, node_rank, spec, plan, err)
                : plan_pmix(launch, spec, plan, err);
}
