#include "slurmd/rpc/forward.h"

#include "common/loop.h"
#include "common/quota.h"
#include "proto/hostlist.h"
#include "proto/msg.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/auth_job.h"
#include "slurmd/rpc/peer.h"

#include <string.h>

/* Past so many, a branch whose first node fails goes on as one branch. */
enum {
    MAX_BRANCHES = 4 * FORWARD_MAX_WIDTH
};

struct fan_out {
    struct frame frame;
    size_t width;
    bool expects_reply;
    struct strv nodes;
    struct auth_job addresses;
    struct replies *replies;
    size_t branches_left;
    ev_timer finished;
    void (*done)(void *context);
    void *context;
};

/* A slice of the nodes. The first is called, and passes the request on to the others. */
struct branch {
    struct fan_out *fan_out;
    char **nodes;
    size_t count;
    char *others;
};

static void on_finished(UNUSED struct ev_loop *loop, ev_timer *finished, UNUSED int events)
{
    struct fan_out *fan_out = CONTAINER_OF(finished, struct fan_out, finished);
    fan_out->done(fan_out->context);
    strv_clear(&fan_out->nodes);
    strv_clear(&fan_out->addresses.peers);
    free(fan_out);
}

static void leave(struct fan_out *fan_out)
{
    if (--fan_out->branches_left == 0)
        ev_feed_event(main_loop(), &fan_out->finished, EV_TIMER);
}

static void split(struct fan_out *fan_out, char **nodes, size_t count);

static void on_answer(void *context, const struct frame *reply, const struct err *failure)
{
    AUTO_FREE struct branch *branch = context;
    struct fan_out *fan_out = branch->fan_out;
    if (failure) {
        log_sparingly(LEVEL_WARNING, "cannot forward %s to %s: %s", msg_name(fan_out->frame.type),
                      branch->nodes[0], failure->text);
        replies_add_failure(fan_out->replies, branch->nodes[0], RC_CONNECTION_FAILED);
        split(fan_out, branch->nodes + 1, branch->count - 1);
    } else if (reply) {
        replies_add_frame(fan_out->replies, branch->nodes[0], reply);
    }
    free(branch->others);
    leave(fan_out);
}

/* Each level below may use up a timeout on a dead node, and then one for the answer. */
static double branch_timeout(const struct fan_out *fan_out, size_t count)
{
    double one = node.conf->message_timeout,
           total = MAX(one, fan_out->frame.forward.timeout_ms / 1e3);
    for (size_t below = count - 1; below; below = (below - 1) / fan_out->width)
        total += 2 * one;
    return MIN(total, 60 * one);
}

static void start_branch(struct fan_out *fan_out, char **nodes, size_t count)
{
    struct peer_address head;
    for (; count && !peer_find_address(&fan_out->addresses.peers, *nodes, &head); nodes++, count--)
        replies_add_failure(fan_out->replies, *nodes, RC_UNKNOWN_FORWARD_ADDRESS);
    if (!count)
        return;

    struct branch *branch = NEW(struct branch);
    *branch = (struct branch){ fan_out, nodes, count, hostlist_compress(nodes + 1, count - 1) };
    struct call_plan plan = { .host = head.host,
                              .port = head.port,
                              .frame = fan_out->frame,
                              .answer = fan_out->expects_reply ? ANSWER_ANY : ANSWER_NONE,
                              .timeout = branch_timeout(fan_out, count),
                              .done = on_answer,
                              .context = branch };
    plan.frame.forward.count = count - 1;
    plan.frame.forward.nodes = branch->others;
    fan_out->branches_left++;
    call_start(&plan);
}

static void split(struct fan_out *fan_out, char **nodes, size_t count)
{
    size_t width = fan_out->branches_left + fan_out->width > MAX_BRANCHES ? 1 : fan_out->width;
    for (size_t branches = MIN(width, count); branches; branches--) {
        size_t share = count / branches;
        start_branch(fan_out, nodes, share);
        nodes += share;
        count -= share;
    }
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/* No signature covers the list, so any user can write it. */
static int read_nodes(const struct forward *forward, struct strv *nodes, struct err *err)
{
    int count = hostlist_count(forward->nodes, err);
    if (count < 0)
        return -1;
    if (count != forward->count)
        return err_set(err, 0, "the list and its count disagree");
    if (hostlist_expand(forward->nodes, nodes, err) < 0)
        return -1;
    AUTO_FREE char **sorted = xmemdup(nodes->items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (int i = 1; i < count; i++)
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return err_set(err, 0, "the list has %s twice", sorted[i]);
    return 0;
}

static void set_out(struct fan_out *fan_out)
{
    struct err err;
    if (read_nodes(&fan_out->frame.forward, &fan_out->nodes, &err) == 0)
        split(fan_out, fan_out->nodes.items, fan_out->nodes.count);
    else
        log_sparingly(LEVEL_ERROR, "cannot forward %s: %s", msg_name(fan_out->frame.type),
                      err.text);
    leave(fan_out);
}

/* One list serves many messages, so a replay is no fault. A user's own could aim root anywhere. */
static void on_addresses_verified(struct auth_job *job)
{
    bool is_genuine = auth_is_genuine(job->status);
    if (!is_genuine || !is_privileged(job->sender.uid)) {
        log_sparingly(LEVEL_ERROR, "the addresses to forward to are ignored: %s",
                      is_genuine ? "neither root nor SlurmUser signed them" : job->err.text);
        strv_clear(&job->peers);
    }
    set_out(CONTAINER_OF(job, struct fan_out, addresses));
}

void forward_start(const struct frame *frame, const union address *sender, bool expects_reply,
                   struct replies *replies, void (*done)(void *context), void *context)
{
    size_t width = frame->forward.tree_width ? frame->forward.tree_width : node.conf->tree_width;
    struct fan_out *fan_out = NEW(struct fan_out);
    *fan_out = (struct fan_out){ *frame,
                                 MAX(1, MIN(width, FORWARD_MAX_WIDTH)),
                                 expects_reply,
                                 .replies = replies,
                                 .branches_left = 1,
                                 .done = done,
                                 .context = context };
    ev_init(&fan_out->finished, on_finished);
    if (frame->origin.any.sa_family == AF_UNSPEC)
        fan_out->frame.origin = *sender;

    fan_out->addresses =
        (struct auth_job){ on_addresses_verified, .addresses = frame->forward.addresses,
                           .purpose = PURPOSE_ADDRESSES };
    if (frame->forward.addresses)
        auth_job_verify(&fan_out->addresses);
    else
        set_out(fan_out);
}
