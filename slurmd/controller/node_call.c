#include "slurmd/controller/node_call.h"

#include "common/loop.h"
#include "slurmd/controller/controller.h"
#include "slurmd/rpc/address.h"
#include "slurmd/rpc/peer.h"

/* A call that has yet to start. */
struct search {
    struct node_call plan;
    char *node;
    struct buf body;
    struct err failure;
};

static void forget(struct search *search)
{
    free(search->node);
    buf_clear(&search->body);
    free(search);
}

static void on_failed(UNUSED int events, void *context)
{
    struct search *search = context;
    search->plan.done(search->plan.context, NULL, &search->failure);
    forget(search);
}

static void fail(struct search *search)
{
    ev_once(main_loop(), -1, 0, 0, on_failed, search);
}

static void start(struct search *search, const struct strv *peers)
{
    const struct node_call *plan = &search->plan;
    struct frame frame = { plan->dialect, .type = plan->type, .body = buf_bytes(&search->body) };
    if (peer_call(peers, search->node, &frame, plan->reader, plan->done, plan->context)) {
        forget(search);
        return;
    }
    err_fill(&search->failure, NO_SUCH_NODE, "find node %s", search->node);
    fail(search);
}

static void on_node_read(void *context, struct answer *answer)
{
    struct search *search = context;
    if (!answer || answer->type != MSG_NODE_INFO_REPLY) {
        err_fill(&search->failure, EAGAIN, "ask the controller where %s is", search->node);
        fail(search);
        return;
    }
    const struct msg_node_info_reply *info = answer->body;
    AUTO_STRV struct strv peers = { 0 };
    if (info->address) {
        address_forget(info->address); /* a name, under cloud_dns */
        peers_add(&peers, search->node, info->address, info->port);
    }
    start(search, &peers);
}

void node_call(const struct node_call *plan)
{
    struct search *search = NEW(struct search);
    *search = (struct search){ *plan, xstrdup(plan->node ?: "") };
    if (msg_encode(plan->type, plan->dialect, plan->msg, &search->body, &search->failure) < 0) {
        search->failure.code = EMSGSIZE;
        fail(search);
    } else if (*search->node && peer_is_unplaced(plan->peers, search->node)) {
        controller_call(&(struct controller_question){
            MSG_NODE_INFO, &(struct msg_node_info){ search->node }, on_node_read, search });
    } else {
        start(search, plan->peers);
    }
}
