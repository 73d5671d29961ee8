#include "slurmd/rpc/peer.h"

#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/address.h"

struct peer_call {
    struct buf body;
    call_done *done;
    void *context;
};

bool peer_find_address(const struct strv *peers, const char *name, struct peer_address *address)
{
    if (name && peers_find(peers, name, address))
        return true;
    const struct conf_node *peer = name ? conf_find_node(node.conf, name) : NULL;
    if (!peer)
        return false;
    if (peer->may_move)
        address_forget(peer->address);
    text_copy(address->host, sizeof address->host, peer->address);
    address->port = peer->port;
    return true;
}

bool peer_is_unplaced(const struct strv *peers, const char *name)
{
    const struct conf_node *peer = conf_find_node(node.conf, name);
    return (!peer || peer->may_move) && !peers_find(peers, name, &(struct peer_address){ 0 });
}

static void on_done(void *context, const struct frame *reply, const struct err *failure)
{
    AUTO_FREE struct peer_call *call = context;
    call->done(call->context, reply, failure);
    buf_clear(&call->body);
}

bool peer_call(const struct strv *peers, const char *name, const struct frame *frame, uid_t reader,
               call_done *done, void *context)
{
    struct peer_address peer;
    struct buf body = { 0 };
    if (!peer_find_address(peers, name, &peer))
        return false;
    buf_append(&body, frame->body.data, frame->body.size);
    call_start(&(struct call_plan){
        .host = peer.host,
        .port = peer.port,
        .frame = { frame->dialect, .type = frame->type, .body = buf_bytes(&body) },
        .reader = reader,
        .timeout = node.conf->message_timeout,
        .done = on_done,
        .context = xmemdup(&(struct peer_call){ body, done, context }, sizeof(struct peer_call)) });
    return true;
}
