/*
 * Every request first becomes a form and a list, as the user could have written them after
 * --cpu-bind. Tasks then take the list's entries in turn.
 */
#include "slurmd/binding/binding.h"

#include "common/alloc.h"
#include "common/text.h"
#include "proto/codes.h"
#include "slurmd/binding/distribute.h"
#include "slurmd/binding/variables.h"

#include <linux/mempolicy.h>
#include <string.h>

#define UNITS (CPU_BIND_TO_THREADS | CPU_BIND_TO_CORES | CPU_BIND_TO_SOCKETS | CPU_BIND_TO_LDOMS)
#define BY_CPU (CPU_BIND_MAP | CPU_BIND_MASK)
#define BY_DOMAIN (CPU_BIND_LDOM_RANK | CPU_BIND_LDOM_MAP | CPU_BIND_LDOM_MASK)
#define FORMS (CPU_BIND_NONE | CPU_BIND_RANK | BY_CPU | BY_DOMAIN)
#define MEMORY_FORMS (MEM_BIND_RANK | MEM_BIND_MAP | MEM_BIND_MASK | MEM_BIND_LOCAL)
#define LONGEST_LIST (128 * KIB) /* no environment variable can be longer */

struct plan {
    const struct msg_task_launch *msg;
    const struct conf *conf;
    const struct hardware *hardware;
    const struct u32s *tasks;
    struct grant grant;
    uint16_t cpu_flags, memory_flags;
    struct strv cpu_list, memory_list;
};

static void plan_clear(struct plan *plan)
{
    grant_clear(&plan->grant);
    strv_clear(&plan->cpu_list);
    strv_clear(&plan->memory_list);
}

static int split(const char *text, struct strv *list, struct err *err)
{
    if (text && strlen(text) > LONGEST_LIST)
        return err_set(err, 0, "a list to bind by is longer than %s", text_size(LONGEST_LIST).text);
    AUTO_FREE char *copy = xstrdup_if(text);
    for (char *rest = copy; rest;)
        strv_add(list, strsep(&rest, ","));
    return 0;
}

static char *join(const struct strv *list)
{
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    for (size_t i = 0; i < list->count; i++)
        fprintf(out, "%s%s", i ? "," : "", list->items[i]);
    fclose(out);
    return text;
}

/* Entries repeat when there are more tasks. */
static int read_entry(const struct strv *list, size_t task, bool is_mask, hwloc_bitmap_t set,
                      struct err *err)
{
    char shown[64];
    const char *entry = list->count ? list->items[task % list->count] : "";
    if (id_set_read(set, entry, is_mask))
        return 0;
    return err_set(err, 0, "cannot bind to '%s': it is no valid %s",
                   text_escape(shown, sizeof shown, entry), is_mask ? "mask" : "number");
}

static char *grant_mask(const struct plan *plan)
{
    return id_set_wide_hex(plan->grant.cpus, plan->hardware->actual.cpus);
}

static void share_the_grant(struct plan *plan)
{
    plan->cpu_flags = (plan->cpu_flags & ~FORMS) | CPU_BIND_MASK;
    strv_clear(&plan->cpu_list);
    strv_take(&plan->cpu_list, grant_mask(plan));
}

/* Masks are rewritten in their shortest form, with 0 standing for all that the step has. */
static int check_cpu_list(struct plan *plan, struct err *err)
{
    bool masks = !(plan->cpu_flags & CPU_BIND_MAP);
    for (size_t i = 0; i < plan->cpu_list.count; i++) {
        AUTO_ID_SET hwloc_bitmap_t cpus = id_set_new();
        if (read_entry(&plan->cpu_list, i, masks, cpus, err) < 0)
            return -1;
        if (!hwloc_bitmap_isincluded(cpus, plan->grant.cpus)) {
            AUTO_FREE char *mask = grant_mask(plan);
            return err_set(err, 0,
                           "CPU binding outside of job step allocation, allocated CPUs are: %s.",
                           mask);
        }
        if (masks) {
            free(plan->cpu_list.items[i]);
            plan->cpu_list.items[i] =
                id_set_hex(hwloc_bitmap_iszero(cpus) ? plan->grant.cpus : cpus);
        }
    }
    return 0;
}

static int accept_form(struct plan *plan, struct err *err)
{
    if (plan->cpu_flags & BY_CPU)
        return check_cpu_list(plan, err);
    if (plan->grant.core_count == plan->grant.cores || plan->msg->core_spec != NO_VAL16)
        return 0;
    if (!(plan->cpu_flags & CPU_BIND_NONE))
        return err_set(err, 0, "Entire node must be allocated for %s",
                       plan->cpu_flags & CPU_BIND_RANK ? "rank" : "binding by ldom");
    share_the_grant(plan);
    return 0;
}

/*
 * With no --cpu-bind: binds to sockets, cores or threads if the tasks' CPUs equal their count, and
 * else as TaskPluginParam's autobind says.
 */
static uint16_t automatic_unit(const struct plan *plan)
{
    const struct grant *grant = &plan->grant;
    uint64_t wanted = (uint64_t)plan->tasks->count * plan->msg->cpus_per_task;
    if (wanted == grant->socket_count && grant->whole_sockets)
        return CPU_BIND_TO_SOCKETS;
    if (wanted == grant->core_count)
        return CPU_BIND_TO_CORES;
    if (wanted == grant->thread_count || plan->conf->autobind_threads)
        return CPU_BIND_TO_THREADS;
    if (plan->conf->autobind_cores)
        return CPU_BIND_TO_CORES;
    return plan->conf->autobind_sockets ? CPU_BIND_TO_SOCKETS : 0;
}

static bool distribute_masks(struct plan *plan)
{
    if (!(plan->cpu_flags & UNITS))
        plan->cpu_flags |= automatic_unit(plan);
    if (!(plan->cpu_flags & UNITS)) {
        share_the_grant(plan);
        return true;
    }
    strv_clear(&plan->cpu_list);
    if (!grant_distribute(&plan->grant, plan->msg, plan->tasks->count, plan->cpu_flags, plan->conf,
                          &plan->cpu_list)) {
        share_the_grant(plan);
        return plan->msg->flags & LAUNCH_OVERCOMMIT;
    }
    plan->cpu_flags = (plan->cpu_flags & ~UNITS) | CPU_BIND_MASK;
    return true;
}

static int choose_cpu_list(struct plan *plan, struct err *err)
{
    if (!plan->grant.thread_count)
        return err_set(err, 0, "the step has no CPU on this node");
    if (plan->cpu_flags & FORMS)
        return accept_form(plan, err);
    if (distribute_masks(plan))
        return 0;
    err_fill(err, 0, "%u tasks of %u CPUs each do not fit on the step's %u threads",
             plan->tasks->count, plan->msg->cpus_per_task, plan->grant.thread_count);
    err->code = RC_CPU_LAYOUT_FAILED;
    return -1;
}

/* The step's CPUs are counted from the credential: srun leaves the message's count at 0. */
static uint32_t rank_on_node(const struct plan *plan, uint32_t task)
{
    const struct cpu_layout *layout = &plan->hardware->registered;
    uint32_t cpus = plan->grant.core_count * MAX(layout->cpus / MAX(plan->grant.cores, 1), 1);
    return task % MAX(cpus * layout->threads, 1);
}

/* A domain's number wraps around at the last NUMA node. */
static int cpus_by_domain(const struct plan *plan, uint32_t task, hwloc_bitmap_t cpus,
                          struct err *err)
{
    AUTO_ID_SET hwloc_bitmap_t domains = id_set_new(), nodes = id_set_new();
    if (plan->cpu_flags & CPU_BIND_LDOM_RANK)
        hwloc_bitmap_set(domains, task);
    else if (read_entry(&plan->cpu_list, task, plan->cpu_flags & CPU_BIND_LDOM_MASK, domains, err) <
             0)
        return -1;
    for (int domain = -1; (domain = hwloc_bitmap_next(domains, domain)) >= 0;)
        hwloc_bitmap_set(nodes, domain % plan->hardware->numa_nodes);
    cpus_of_nodes(plan->hardware, nodes, cpus);
    return 0;
}

static int cpus_asked_for(const struct plan *plan, uint32_t task, hwloc_bitmap_t cpus,
                          struct err *err)
{
    if (plan->cpu_flags & CPU_BIND_NONE)
        return 0;
    if (plan->cpu_flags & BY_CPU)
        return read_entry(&plan->cpu_list, task, !(plan->cpu_flags & CPU_BIND_MAP), cpus, err);
    if (plan->cpu_flags & BY_DOMAIN)
        return cpus_by_domain(plan, task, cpus, err);
    hwloc_bitmap_set(cpus, rank_on_node(plan, task));
    return 0;
}

static int nodes_asked_for(const struct plan *plan, uint32_t task, hwloc_const_bitmap_t cpus,
                           hwloc_bitmap_t nodes, struct err *err)
{
    if (plan->memory_flags & MEM_BIND_LOCAL)
        nodes_of_cpus(plan->hardware, cpus, nodes);
    else if (plan->memory_flags & MEM_BIND_RANK)
        hwloc_bitmap_set(nodes, rank_on_node(plan, task));
    else if (read_entry(&plan->memory_list, task, plan->memory_flags & MEM_BIND_MASK, nodes, err) <
             0)
        return -1;
    int last = hwloc_bitmap_last(nodes);
    if (last < 0)
        return err_set(err, 0, "--mem-bind names no NUMA node for local task %u", task);
    if ((uint32_t)last >= plan->hardware->numa_nodes)
        return err_set(err, 0, "NUMA node %d does not exist; cannot bind local task %u to it", last,
                       task);
    return 0;
}

static char *report(const struct plan *plan, uint32_t task, hwloc_const_bitmap_t cpus,
                    hwloc_const_bitmap_t nodes)
{
    if (!(plan->cpu_flags & CPU_BIND_VERBOSE) && !(plan->memory_flags & MEM_BIND_VERBOSE))
        return NULL;
    AUTO_FREE char *which = xasprintf("task %2u %2u [{pid}]", plan->tasks->items[task], task);
    AUTO_FREE char *on_node = xasprintf("%s, %s", plan->conf->node.name, which);
    AUTO_FREE char *on_host = xasprintf("%s, %s", plan->conf->node.host, which);
    AUTO_FREE char *cpu_mask = id_set_hex(cpus), *node_mask = id_set_hex(nodes);
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    report_cpu_binding(out, plan->cpu_flags, on_node, cpu_mask);
    report_memory_binding(out, plan->memory_flags, on_host, node_mask);
    fclose(out);
    return text;
}

static int bind_task(const struct plan *plan, uint32_t task, struct task_binding *out,
                     struct err *err)
{
    AUTO_ID_SET hwloc_bitmap_t cpus = id_set_new(), nodes = id_set_new();
    if (cpus_asked_for(plan, task, cpus, err) < 0)
        return -1;
    hwloc_bitmap_and(cpus, cpus, plan->grant.cpus);
    if (hwloc_bitmap_iszero(cpus))
        hwloc_bitmap_copy(cpus, plan->grant.cpus);
    out->cpus = id_set_list(cpus);

    if (plan->memory_flags & MEMORY_FORMS && !(plan->memory_flags & MEM_BIND_NONE)) {
        if (nodes_asked_for(plan, task, cpus, nodes, err) < 0)
            return -1;
        out->memory_mode = plan->memory_flags & MEM_BIND_PREFER ? MPOL_PREFERRED : MPOL_BIND;
        out->memory_nodes = id_set_list(nodes);
    } else {
        hwloc_bitmap_set_range(nodes, 0, (int)plan->hardware->numa_nodes - 1);
    }
    out->report = report(plan, task, cpus, nodes);
    return 0;
}

static int bind_tasks(struct plan *plan, struct binding *out, struct err *err)
{
    if (split(plan->msg->cpu_bind, &plan->cpu_list, err) < 0 ||
        split(plan->msg->memory_bind, &plan->memory_list, err) < 0)
        return -1;
    if (!plan->conf->task_affinity)
        return 0;
    if (choose_cpu_list(plan, err) < 0)
        return -1;
    for (uint32_t task = 0; task < out->count; task++)
        if (bind_task(plan, task, &out->tasks[task], err) < 0)
            return -1;
    return 0;
}

int binding_plan(const struct msg_task_launch *msg, const struct node_share *share,
                 uint32_t node_rank, const struct conf *conf, const struct hardware *hardware,
                 struct binding *out, struct err *err)
{
    /*
     * salloc's interactive step and mpirun's launcher step stay unbound, and must not pass a
     * binding on to the steps that they start.
     */
    bool is_shell = msg->id.step == SLURM_STEP_INTERACTIVE || msg->flags & LAUNCH_EXTERNAL_LAUNCHER;
    struct msg_task_launch here = *msg;
    here.cpus_per_task = cpu_runs_at(&msg->task_cpus, node_rank, msg->cpus_per_task);
    __attribute__((cleanup(plan_clear))) struct plan plan = {
        .msg = &here,
        .conf = conf,
        .hardware = hardware,
        .tasks = &msg->tasks.items[node_rank],
        .grant = grant_make(share, hardware, msg->core_spec),
        .cpu_flags = is_shell ? CPU_BIND_NONE : msg->cpu_bind_flags,
        .memory_flags = is_shell ? 0 : msg->memory_bind_flags,
    };
    *out = (struct binding){ .tasks = xcalloc(plan.tasks->count, sizeof *out->tasks),
                             .count = plan.tasks->count };
    if (bind_tasks(&plan, out, err) < 0) {
        binding_clear(out);
        err->code = err->code ?: RC_CPU_BIND_FAILED;
        return -1;
    }
    AUTO_FREE char *cpu_list = join(&plan.cpu_list);
    export_cpu_binding(&out->env, is_shell ? 0 : plan.cpu_flags, cpu_list);
    export_memory_binding(&out->env, plan.memory_flags, msg->memory_bind);
    return 0;
}

void binding_clear(struct binding *binding)
{
    for (uint32_t i = 0; i < binding->count; i++) {
        free(binding->tasks[i].cpus);
        free(binding->tasks[i].memory_nodes);
        free(binding->tasks[i].report);
    }
    free(binding->tasks);
    strv_clear(&binding->env);
    *binding = (struct binding){ 0 };
}

char *binding_batch_cpus(const struct node_share *share, const struct conf *conf,
                         const struct hardware *hardware)
{
    AUTO_GRANT struct grant grant = grant_make(share, hardware, NO_VAL16);
    return conf->task_affinity && grant.thread_count ? id_set_list(grant.cpus) : NULL;
}
