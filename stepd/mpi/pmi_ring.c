/*
 * PMIX_Ring: each task learns its place in a ring and its neighbours' values. Every node's stretch
 * of the ring, its tasks and then its children's stretches, is summed up a heap of nodes. The
 * neighbours of each stretch come back down.
 */
#include "common/alloc.h"
#include "stepd/mpi/pmi.h"

enum {
    DEFAULT_WIDTH = 16
};

/* Going up: a length, and the values at the two ends. Coming down: a place, and its neighbours. */
struct stretch {
    uint32_t count;
    const char *left, *right;
};

static struct part {
    bool present;
    uint32_t count;
    char *left, *right;
} * parts;
static uint32_t part_count, parts_in;
static uint64_t width, first_child;

void pmi_ring_start(void)
{
    width = mpi_plan_number(&mpi.plan, "ring_width", 0);
    if (width < 2)
        width = DEFAULT_WIDTH;
    first_child = MIN(mpi.node * width + 1, mpi.nodes.count);
    part_count = mpi.local_count + MIN(width, mpi.nodes.count - first_child);
    parts = xcalloc(part_count, sizeof *parts);
}

static void send_stretch(struct mpi_batch *batch, uint32_t node, enum tree_command command,
                         struct stretch stretch)
{
    AUTO_BUF struct buf message = { 0 };
    put_u16(&message, command);
    if (command == TREE_RING)
        put_u32(&message, mpi.node);
    put_u32(&message, stretch.count);
    put_string(&message, stretch.left);
    put_string(&message, stretch.right);
    mpi_batch_send(batch, node, buf_bytes(&message));
}

static struct stretch get_stretch(struct reading *message)
{
    struct stretch stretch = { get_u32(message) };
    stretch.left = get_string(message) ?: "";
    stretch.right = get_string(message) ?: "";
    return stretch;
}

static void reply_to_tasks(void *context)
{
    AUTO_FREE struct strv *replies = context;
    for (size_t i = 0; i < replies->count; i++)
        pmi_reply(&pmi_tasks[i], "cmd=ring-response;rc=0;%s", replies->items[i]);
    strv_clear(replies);
}

static void hand_out(struct stretch whole)
{
    struct strv *replies = NEW(struct strv);
    struct mpi_batch *batch = mpi_batch_open(reply_to_tasks, replies);
    uint32_t place = whole.count;
    for (uint32_t i = 0; i < part_count; place += parts[i++].count) {
        struct stretch own = { place, i > 0 ? parts[i - 1].right : whole.left,
                               i + 1 < part_count ? parts[i + 1].left : whole.right };
        if (i >= mpi.local_count)
            send_stretch(batch, first_child + i - mpi.local_count, TREE_RING_REPLY, own);
        else
            strv_take(replies, xasprintf("ring-count=%u;ring-left=%s;ring-right=%s;", own.count,
                                         own.left, own.right));
    }
    mpi_batch_close(batch);
    for (struct part *part = parts; part < parts + part_count; part++) {
        free(part->left);
        free(part->right);
        *part = (struct part){ 0 };
    }
    parts_in = 0;
}

static void add_part(uint32_t index, struct stretch stretch)
{
    if (parts[index].present)
        return;
    parts[index] =
        (struct part){ true, stretch.count, xstrdup(stretch.left), xstrdup(stretch.right) };
    if (++parts_in < part_count)
        return;
    struct stretch whole = { 0, parts[0].left, parts[part_count - 1].right };
    for (uint32_t i = 0; i < part_count; i++)
        whole.count += parts[i].count;
    if (mpi.node > 0)
        send_stretch(NULL, (mpi.node - 1) / width, TREE_RING, whole);
    else /* the ends meet */
        hand_out((struct stretch){ 0, whole.right, whole.left });
}

void pmi_ring_enter(struct pmi_task *task, const struct pmi_request *request)
{
    add_part(task->index,
             (struct stretch){ strtoul(pmi_field(request, "ring-count"), NULL, 10),
                               pmi_field(request, "ring-left"), pmi_field(request, "ring-right") });
}

void pmi_ring_from_below(struct reading *message)
{
    uint64_t child = get_u32(message) - first_child;
    struct stretch stretch = get_stretch(message);
    message->broken |= child >= part_count - mpi.local_count;
    if (!message->broken)
        add_part(mpi.local_count + child, stretch);
}

void pmi_ring_from_above(struct reading *message)
{
    struct stretch stretch = get_stretch(message);
    if (!message->broken && parts_in == part_count)
        hand_out(stretch);
}
