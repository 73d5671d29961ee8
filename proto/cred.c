/* Cuts one node's share out of a job credential. */
#include "proto/cred.h"

#include "proto/hostlist.h"

/* Returns the index of the span of like nodes that holds the node of this rank, or -1. */
static ssize_t find_span(struct u32s repeats, uint32_t rank)
{
    for (uint32_t span = 0; span < repeats.count; span++) {
        if (rank < repeats.items[span])
            return span;
        rank -= repeats.items[span];
    }
    return -1;
}

uint16_t cpu_runs_at(const struct cpu_runs *runs, uint32_t rank, uint16_t otherwise)
{
    ssize_t span = find_span(runs->repeats, rank);
    return span < 0 ? otherwise : runs->values.items[span];
}

static int find_cores(const struct job_cred *cred, struct node_share *share, struct err *err)
{
    ssize_t span = find_span(cred->shape_repeats, share->job_rank);
    if (span < 0)
        return err_set(err, 0, "it does not give the node's sockets and cores");
    share->sockets = cred->sockets.items[span];
    share->cores_per_socket = cred->cores_per_socket.items[span];

    uint64_t first = 0, nodes_before = share->job_rank;
    for (ssize_t i = 0; i <= span; i++) {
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
    ssize_t span = find_span(memory->repeats, rank);
    if (span < 0)
        return err_set(err, 0, "it does not give the node's memory");
    *mib = memory->values.items[span];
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
