/* Gives each task of a step the part of its devices that the user's binding picks. */
#include "slurmd/launch/gres.h"

#include "common/alloc.h"
#include "common/cpu_mask.h"
#include "proto/codes.h"
#include "slurmd/conf/id_set.h"
#include "slurmd/conf/node.h"
#include "slurmd/gres/bind.h"
#include "slurmd/launch/gres_access.h"
#include "slurmd/launch/resources.h"
#include "stepd/shared/stock_words.h"

#include <string.h>

/* One kind's binding, on its way through the tasks. */
struct distribution {
    const struct gres_kind *kind;
    const char *request; /* as srun sent it */
    struct gres_distributor distributor;
    const struct accepted *accepted;
    bool tasks_share; /* they keep each other's devices, and so the step's numbers */
    hwloc_bitmap_t near_cpus[GRES_MAX_FILES]; /* for each of the step's units; NULL for all */
};

static hwloc_bitmap_t set_of(const char *list)
{
    hwloc_bitmap_t set = id_set_new();
    if (*list && hwloc_bitmap_list_sscanf(set, list) < 0)
        abort(); /* out of memory: drover wrote or checked the list */
    return set;
}

static hwloc_bitmap_t cpus_of_cores(const char *list)
{
    size_t count = (size_t)node.hardware.registered.sockets * node.hardware.registered.cores;
    AUTO_FREE bool *cores = xcalloc(count, sizeof *cores);
    struct cpu_mask listed = cpu_mask_of(list);
    for (size_t core = 0; core < count; core++)
        cores[core] = cpu_mask_has(&listed, core);
    AUTO_FREE char *cpus = hardware_cpu_list(&node.hardware, cores, count);
    return set_of(cpus);
}

static enum nearness nearness_of(hwloc_const_bitmap_t task, hwloc_const_bitmap_t unit)
{
    if (!unit)
        return NEAR_UNKNOWN;
    if (!hwloc_bitmap_intersects(task, unit))
        return NEAR_NOT;
    return hwloc_bitmap_isincluded(task, unit) ? NEAR_WHOLLY : NEAR_PARTLY;
}

/* `cpus` is NULL for a task that may run anywhere. */
static void measure_nearness(struct distribution *distribution, const char *cpus)
{
    AUTO_ID_SET hwloc_bitmap_t own = set_of(cpus ?: "");
    for (uint32_t i = 0; !cpus && i < node.hardware.actual.cpus; i++)
        hwloc_bitmap_set(own, node.hardware.linux_cpu[i]);
    for (uint32_t i = 0; i < distribution->distributor.step.count; i++)
        distribution->distributor.nearness[i] = nearness_of(own, distribution->near_cpus[i]);
}

static struct units positions_in_step(const struct distribution *distribution,
                                      const struct units *own)
{
    struct units positions = { 0 };
    for (uint32_t i = 0; i < distribution->distributor.step.count && positions.count < own->count;
         i++)
        if (distribution->distributor.step.items[i] == own->items[positions.count])
            units_add(&positions, i);
    return positions;
}

static void tell(struct task_spec *task, char *line)
{
    AUTO_FREE char *earlier = task->binding_report;
    task->binding_report = xasprintf("%s%s\n", earlier ?: "", line);
    free(line);
}

static char *verbose_line(const struct distribution *distribution, const struct units *own,
                          const struct units *seen)
{
    AUTO_FREE char *usable = units_mask(seen);
    AUTO_FREE char *allocated = units_mask(&distribution->distributor.step);
    AUTO_FREE char *global = units_list(own, "");
    AUTO_FREE char *local = units_list(seen, "");
    return xasprintf("gpu-bind: usable_gres=%s; bit_alloc=%s; local_inx=%u; global_list=%s; "
                     "local_list=%s",
                     usable, allocated, seen == own ? 0 : distribution->distributor.step.count,
                     global, local);
}

static void bind_task(struct distribution *distribution, struct task_spec *task, uint32_t index,
                      const char *step_cpus, struct access *access)
{
    bool constrained = node.conf->gres.constrained;
    measure_nearness(distribution, task->cpus ?: step_cpus);
    struct units own = gres_distributor_pick(&distribution->distributor, index);
    if (!own.count) {
        units_add(&own, distribution->distributor.step.items[0]);
        tell(task, stock_line(distribution->accepted,
                              "error: Bind request %s does not specify any devices "
                              "within the allocation for task %u. Binding to the first device in "
                              "the allocation instead.",
                              distribution->request, index));
    }
    struct units local = distribution->tasks_share ? positions_in_step(distribution, &own)
                                                   : units_renumbered(own.count);
    const struct units *seen = constrained ? &local : &own;
    units_set_variables(&task->env, distribution->kind, FOR_STEP, &own, seen);
    access_grant(access, distribution->kind,
                 distribution->tasks_share ? &distribution->distributor.step : &own);
    if (distribution->distributor.binding.verbose)
        tell(task, verbose_line(distribution, &own, seen));
}

/* A step that has only shares of its GPUs binds by those. */
static const char *name_to_bind(const struct launch *launch, const struct gres_kind *kind,
                                struct gres_distributor *distributor)
{
    static const char *const names[] = { "shard", "mps" };
    const struct gres_list *held = gres_of_step(launch);
    uint32_t rank = launch->share.job_rank;
    for (size_t each = 0; each < COUNT_OF(names) && strcmp(kind->name, "gpu") == 0; each++) {
        if (!units_shares_held(names[each], held, rank, ALL_UNITS))
            continue;
        distributor->has_shares = true;
        for (uint32_t i = 0; i < distributor->step.count; i++)
            distributor->shares_left[i] =
                units_shares_held(names[each], held, rank, distributor->step.items[i]);
        return names[each];
    }
    return kind->name;
}

static int bind_kind(struct launch *launch, const struct msg_task_launch *msg,
                     const struct gres_kind *kind, struct access *access, struct err *err)
{
    struct step_spec *spec = &launch->spec;
    struct distribution distribution = {
        kind, msg->tres_bind ?: kind->name,
        .distributor = { .step = units_of_step(launch, kind),
                         .release = spec->accepted.accepted.release,
                         .relative = node.conf->gres.constrained },
        .accepted = &spec->accepted.accepted,
        .tasks_share = msg->flags & LAUNCH_SHARE_GRES_AMONG_TASKS
    };
    if (!distribution.distributor.step.count)
        return 0;
    uint16_t accel_flags = distribution.distributor.step.count > 1 ? msg->accel_bind_flags : 0;
    const char *name = name_to_bind(launch, kind, &distribution.distributor);
    if (gres_binding_parse(&distribution.distributor.binding, name, msg->tres_bind, accel_flags,
                           spec->task_count, err) < 0)
        return -1;
    for (uint32_t i = 0; i < distribution.distributor.step.count; i++) {
        const char *cores = kind->units[distribution.distributor.step.items[i]].cores;
        distribution.near_cpus[i] = cores ? cpus_of_cores(cores) : NULL;
    }
    /* Later releases go by task/affinity alone. */
    bool goes_by_cgroup =
        node.conf->cgroup.constrain_cores && distribution.distributor.release < V23_02;
    AUTO_FREE char *step_cpus =
        goes_by_cgroup ? resources_cpu_list(launch->share.step_cores) : NULL;
    for (uint32_t i = 0; i < spec->task_count; i++)
        bind_task(&distribution, &spec->tasks[i], i, step_cpus, &access[i]);
    for (uint32_t i = 0; i < distribution.distributor.step.count; i++)
        hwloc_bitmap_free(distribution.near_cpus[i]);
    free(distribution.distributor.binding.values);
    return 0;
}

int gres_bind_tasks(struct launch *launch, const struct msg_task_launch *msg, struct err *err)
{
    const struct conf_gres *gres = &node.conf->gres;
    struct step_spec *spec = &launch->spec;
    /* Before 25.11, a task that is alone on its node keeps all that the step has there. */
    bool keeps_all = spec->task_count < 2 && spec->accepted.accepted.release < V25_11;
    if ((!msg->tres_bind && !msg->accel_bind_flags) || keeps_all ||
        msg->id.step == STEP_INTERACTIVE)
        return 0;
    AUTO_FREE struct access *access = xcalloc(spec->task_count, sizeof *access);
    for (size_t i = 0; i < gres->kind_count; i++)
        if (bind_kind(launch, msg, &gres->kinds[i], access, err) < 0) {
            err->code = EINVAL;
            return -1;
        }
    for (size_t i = 0; i < spec->task_count; i++) {
        struct strv *denied = &spec->tasks[i].denied_devices;
        access_list_denied(&access[i], denied);
        if (denied->count == spec->denied_devices.count) /* it needs no cgroup of its own */
            strv_clear(denied);
    }
    return 0;
}
