#include "slurmd/launch/resources.h"

#include "common/alloc.h"
#include "slurmd/node.h"

#include <string.h>

static struct cgroup_limits job_memory(const struct node_share *share)
{
    return conf_memory_limits(node.conf, node.hardware.memory_mib, share->job_memory_mib);
}

/* A step that may have all of the job's memory gets no limit, so that a kill is laid to the job's.
 */
static struct cgroup_limits step_memory(const struct node_share *share)
{
    struct cgroup_limits job = job_memory(share);
    struct cgroup_limits step =
        conf_memory_limits(node.conf, node.hardware.memory_mib, share->step_memory_mib);
    return step.memory < job.memory ? step : (struct cgroup_limits){ .swappiness = job.swappiness };
}

void resources_describe(struct accepted *accepted, const struct node_share *share)
{
    accepted->job_memory = job_memory(share).memory;
    if (accepted->id.step != STEP_BATCH)
        accepted->earlier_limit_hits = cgroup_job_limit_hits(accepted->id);
    accepted->step_memory = step_memory(share).memory;
}

char *resources_cpu_list(struct bitmap cores)
{
    AUTO_FREE bool *granted = xcalloc(cores.size, sizeof *granted);
    for (uint32_t i = 0; i < cores.size; i++)
        granted[i] = bitmap_test(cores, i);
    return hardware_cpu_list(&node.hardware, granted, cores.size);
}

int resources_create_cgroup(struct step_id id, const struct node_share *share, struct err *err)
{
    struct cgroup_limits job = job_memory(share), step = step_memory(share);
    AUTO_FREE char *job_cpus = resources_cpu_list(share->job_cores);
    AUTO_FREE char *step_cpus = resources_cpu_list(share->step_cores);
    if (node.conf->cgroup.constrain_cores && *job_cpus) {
        job.cpus = job_cpus;
        step.cpus = *step_cpus && strcmp(step_cpus, job_cpus) != 0 ? step_cpus : NULL;
    }
    return cgroup_create(id, &job, &step, err);
}
