/* Cuts one node's share out of a job credential. */
#include "proto/cred.h"

#include "proto/hostlist.h"

/* Returns the run that holds the node of this rank, or -1. */
static ssize_t find_run(struct u32s repeats, uint32_t rank)
{
    for (uint32_t run = 0; run < repeats.count; run++) {
        if (rank < repeats.items[run])
            return run;
        rank -= repeats.items[run];
    }
    return -1;
}

uint16_t cpu_runs_at(const struct cpu_runs *runs, uint32_t rank, uint16_t otherwise)
{
    ssize_t run = find_run(runs->repeats, rank);
    return run < 0 ? otherwise : runs->values.items[run];
}

static int find_cores(const struct job_cred *cred, struct node_share *share, struct err *err)
{
    ssize_t run = find_run(cred->shape_repeats, share->job_rank);
    if (run < 0)
        return err_set(err, 0, "it does not give the node's sockets and cores");
    share->sockets = cred->sockets.items[run];
    share->cores_per_socket = cred->cores_per_socket.items[run];

    uint64_t first = 0, nodes_before = share->job_rank;
    for (ssize_t i = 0; i <= run; i++) {
        uint64_t nodes = MIN(nodes_before, cred->shape_repeats.items[i]);
        first += nodes * cred->sockets.items[i] * cred->cores_per_socket.items[i];
        nodes_before -= nodes;
    }
    uint32_t cores = (uint32_t)share->sockets * share->cores_per_socket;
    if (first + cores > cred->job_cores.size || first + cores > cred->step_cores.size)
        return err_set(err, 0, "its core bitmaps end before the node's cores");
    share->job_cores = bitmap_slice(cred->job_cores, first, cores);
    share->step_cores = bitmap_slice(cred->step_cores, first, cores);
    return 0;
}

static int find_memory(const struct memory_runs *memory, uint32_t rank, uint64_t *mib,
                       struct err *err)
{
    if (memory->values.count == 0)
        return 0;
    ssize_t run = find_run(memory->repeats, rank);
    if (run < 0)
        return err_set(err, 0, "it does not give the node's memory");
    *mib = memory->values.items[run];
    return 0;
}

static int find_share(const struct job_cred *cred, const char *node, struct node_share *share,
                      struct err *err)
{
    int job_rank = hostlist_index(cred->job_nodes, node, err);
    int step_rank = job_rank < 0 ? -1 : hostlist_index(cred->step_nodes, node, err);
    if (step_rank < 0)
        return -1;
    *share = (struct node_share){ .job_rank = job_rank, .step_rank = step_rank };

    /* A batch script's credential gives the memory of its own node alone. */
    uint32_t memory_rank = cred->id.step == SLURM_STEP_BATCH ? 0 : job_rank;
    if (find_cores(cred, share, err) < 0 ||
        find_memory(&cred->job_memory, memory_rank, &share->job_memory_mib, err) < 0 ||
        find_memory(&cred->step_memory, step_rank, &share->step_memory_mib, err) < 0)
        return -1;
    if (share->step_memory_mib == 0)
        share->step_memory_mib = share->job_memory_mib;
    share->job_cpus = cpu_runs_at(&cred->cpus, job_rank, 0);
    return 0;
}

int cred_node_share(const struct job_cred *cred, const char *node, struct node_share *share,
                    struct err *err)
{
    if (find_share(cred, node, share, err) < 0)
        return err_wrap(err, "the credential of job %u", cred->id.job);
    return 0;
}
