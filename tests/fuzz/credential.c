/* Credentials, inside the requests that carry them, and the share that a node cuts out of one. */
#include "proto/hostlist.h"
#include "proto/per_node.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/controller.h"
#include "slurmd/gres/units.h"
#include "tests/fuzz/frames.h"

static struct err err;
struct node node;

enum dialect controller_dialect(void)
{
    return V26_05;
}

/* Copies them, for ASan to see that they lie within the message. */
static void check_signature(const struct signature *signature)
{
    free(xmemdup(signature->covered.data, signature->covered.size));
    free(xmemdup(signature->value.data, signature->value.size));
}

static void check_share(const struct job_cred *cred, const char *name)
{
    static const struct gres_kind gpus = { "gpu", .unit_count = 4 };
    struct node_share share;
    if (cred_node_share(cred, name, &share, &err) < 0)
        return;
    assert(bitmap_count(share.step_cores) <= (uint32_t)share.sockets * share.cores_per_socket);
    assert(bitmap_count(share.job_cores) <= share.job_cores.size);
    assert(units_held(&gpus, &cred->job_gres, share.job_rank).count <= gpus.unit_count);
    assert(units_held(&gpus, &cred->step_gres, share.job_rank).count <= gpus.unit_count);
}

static void check_job(const struct job_cred *cred)
{
    check_signature(&cred->signature);
    check_share(cred, "n1");
    check_share(cred, "n3");
    struct per_node cpus = per_node_cpus(&cred->cpus);
    assert(cpus.count <= HOSTLIST_MAX_NAMES);
    free(cpus.of);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct frame *frame = frame_of(data, size);
    AUTO_ARENA void *msg =
        frame ? msg_decode(frame->type, frame->dialect, frame->body, &err) : NULL;
    if (!msg)
        return 0;
    if (frame->type == MSG_TASK_LAUNCH)
        check_job(&((struct msg_task_launch *)msg)->cred);
    if (frame->type == MSG_BATCH_LAUNCH)
        check_job(&((struct msg_batch_launch *)msg)->cred);
    if (frame->type == MSG_PROLOG_LAUNCH)
        check_job(&((struct msg_prolog_launch *)msg)->cred);
    if (frame->type == MSG_FILE_BCAST)
        check_signature(&((struct msg_file_bcast *)msg)->cred.signature);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    return mutate_body(data, size, most, seed);
}
