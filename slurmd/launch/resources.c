#include "slurmd/launch/resources.h"

#include "cgroup/places.h"
#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"

#include <string.h>

/* A job has no share of memory where SelectTypeParameters do not count it. */
static struct cgroup_limits job_memory(const struct node_share *share)
{
    if (!share->job_memory_mib && controller_dialect() >= V23_02)
        return (struct cgroup_limits){ .swappiness = -1 };
    return conf_memory_limits(node.conf, node.hardware.memory_mib, share->job_memory_mib);
}

static struct cgroup_limits step_memory(const struct node_share *share)
{
    struct cgroup_limits job = job_memory(share);
    struct cgroup_limits step =
        conf_memory_limits(node.conf, node.hardware.memory_mib, share->step_memory_mib);
    return step.memory < job.memory ? step : job;
}

/* Nodes can share a host only with a spool for each. */
struct cgroup_site resources_cgroup_site(void)
{
    return (struct cgroup_site){ strstr(node.conf->spool_pattern, "%n"), node.conf->cgroup.slice };
}

void resources_describe(struct accepted *accepted, const struct node_share *share)
{
    accepted->job_memory = job_memory(share).memory;
    accepted->job_cpus = share->job_cpus;
    struct err unknown;
    if (accepted->id.step != STEP_BATCH &&
        cgroup_job_limit_hits(accepted->id, &accepted->earlier_limit_hits, &unknown) < 0)
        accepted->earlier_limit_hits = UINT64_MAX; /* so that none is put down to this step */
    uint64_t own = step_memory(share).memory;
    accepted->step_memory = own < accepted->job_memory ? own : 0;
}

char *resources_cpu_list(struct bitmap cores)
{
    AUTO_FREE bool *granted = xcalloc(cores.size, sizeof *granted);
    for (uint32_t i = 0; i < cores.size; i++)
        granted[i] = bitmap_test(cores, i);
    return hardware_cpu_list(&node.hardware, granted, cores.size);
}

static int claim_place(const struct accepted *who, struct err *err)
{
    struct run_text sluid = run_text(who->run);
    bool by_sluid = who->run && controller_dialect() >= V26_05 && !node.conf->cgroup.job_id_paths;
    return place_claim(who->id, (struct job_names){ who->uid, by_sluid ? sluid.text : NULL }, err);
}

int resources_create_cgroup(const struct accepted *who, const struct node_share *share,
                            struct err *err)
{
    struct cgroup_limits job = job_memory(share), step = step_memory(share);
    AUTO_FREE char *job_cpus = resources_cpu_list(share->job_cores);
    AUTO_FREE char *step_cpus = resources_cpu_list(share->step_cores);
    if (node.conf->cgroup.constrain_cores && *job_cpus) {
        job.cpus = job_cpus;
        step.cpus = *step_cpus && strcmp(step_cpus, job_cpus) != 0 ? step_cpus : NULL;
    }
    if (claim_place(who, err) < 0 || cgroup_create(who->id, &job, &step, err) < 0)
        return -1;
    return cgroup_create_tasks(who->id, who->task_count, &step, err);
}
