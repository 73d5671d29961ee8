#include "slurmd/controller/future.h"

#include "common/alloc.h"
#include "proto/msg.h"
#include "slurmd/rpc/dialect_search.h"
#include "slurmd/rpc/exchange.h"

#include <string.h>
#include <time.h>

struct inquiry {
    const struct node_reading *reading;
    const char *feature;
    const struct addrinfo *addresses;
    enum dialect dialect;
    char *name; /* stays NULL if the controller has no node to give */
};

/* Sets `*reply` only to one of the wanted type. */
static int ask(const struct inquiry *inquiry, enum msg_type type, const void *msg,
               enum msg_type wanted, void **reply, struct err *err)
{
    const struct conf *conf = inquiry->reading->conf;
    AUTO_EXCHANGE struct exchange exchange = { conf_auth_options(conf, inquiry->reading->keys),
                                               conf->slurm_uid, (int)conf->message_timeout, msg };
    uid_t sender;
    if (exchange_run(&exchange, inquiry->addresses, inquiry->dialect, type, err) < 0 ||
        exchange_verify(&exchange, inquiry->dialect, &sender, err) < 0)
        return -1;
    if (sender != 0 && sender != conf->slurm_uid)
        return err_set(err, 0, "user %u answers, who is neither root nor SlurmUser", sender);
    const struct frame *frame = exchange.reply;
    AUTO_ARENA void *body = msg_decode(frame->type, frame->dialect, frame->body, err);
    if (!body)
        return -1;
    int rc = frame->type == MSG_RC ? ((const struct msg_rc *)body)->rc : RC_OK;
    if (rc != RC_OK)
        return err_set(err, rc == RC_PROTOCOL_VERSION ? EPROTONOSUPPORT : 0, "%s", rc_text(rc));
    *reply = frame->type == wanted ? TAKE(body) : NULL;
    return 0;
}

/* A registration would find the name too, but would also tell the controller that no job runs here.
 */
static int ask_for_earlier_name(struct inquiry *inquiry, struct err *err)
{
    AUTO_ARENA void *reply = NULL;
    struct msg_node_info query = { inquiry->reading->conf->host };
    inquiry->dialect = DIALECT_SPOKEN;
    while (ask(inquiry, MSG_NODE_INFO, &query, MSG_NODE_INFO_REPLY, &reply, err) < 0)
        if (!dialect_was_refused(err) || inquiry->dialect++ == DIALECT_NEWEST)
            return -1;
    const struct msg_node_info_reply *info = reply;
    inquiry->name = info && info->name ? xstrdup(info->name) : NULL;
    return info ? 0 : err_set(err, 0, "it does not say which nodes it has");
}

static int ask_for_new_name(struct inquiry *inquiry, struct err *err)
{
    const struct hardware *hardware = &inquiry->reading->hardware;
    const struct conf *conf = inquiry->reading->conf;
    struct msg_registration registration = {
        .node = conf->node.name,
        .hostname = conf->host,
        .now = time(NULL),
        .flags = REGISTRATION_WANTS_REPLY,
        .conf_hash = conf->hash,
        .cpus = hardware->actual.cpus,
        .boards = hardware->actual.boards,
        .sockets = hardware->actual.sockets,
        .cores_per_socket = hardware->actual.cores,
        .threads_per_core = hardware->actual.threads,
        .memory_mib = hardware->memory_mib,
        .dynamic_kind = DYNAMIC_FUTURE,
        .wanted_feature = inquiry->feature,
    };
    AUTO_ARENA void *reply = NULL;
    if (ask(inquiry, MSG_REGISTRATION, &registration, MSG_REGISTRATION_REPLY, &reply, err) < 0)
        return -1;
    const struct msg_registration_reply *mapping = reply;
    /* Slurm 22.05 gives the host's own name back if no node fits. */
    bool is_mapped = mapping && mapping->node && strcmp(mapping->node, conf->node.name) != 0;
    inquiry->name = is_mapped ? xstrdup(mapping->node) : NULL;
    return 0;
}

static int ask_controller(struct inquiry *inquiry, const char *host, struct err *err)
{
    AUTO_FREE char *port = xasprintf("%u", inquiry->reading->conf->controller_port);
    struct addrinfo *addresses, hints = { .ai_socktype = SOCK_STREAM };
    int code = getaddrinfo(host, port, &hints, &addresses);
    if (code)
        return err_set(err, 0, "look up %s: %s", host, gai_strerror(code));
    inquiry->addresses = addresses;
    bool failed = ask_for_earlier_name(inquiry, err) < 0 ||
                  (!inquiry->name && ask_for_new_name(inquiry, err) < 0);
    freeaddrinfo(addresses);
    return failed ? err_wrap(err, "ask %s", host) : 0;
}

char *future_find_name(const struct node_reading *reading, const char *feature, struct err *err)
{
    const struct conf *conf = reading->conf;
    struct inquiry inquiry = { reading, feature };
    for (size_t turn = 0;; turn++) {
        const char *host = conf->controllers[turn % conf->controller_count].address;
        if (ask_controller(&inquiry, conf->controller_address ?: host, err) == 0)
            break;
        if ((turn + 1) % conf->controller_count == 0)
            exchange_pause("the node's name", err);
    }
    AUTO_FREE char *processors = hardware_describe_processors(&reading->hardware);
    if (!inquiry.name)
        err_fill(err, 0, "the controller has no free FUTURE node with%s%s%.80s", processors,
                 feature ? " and the feature " : "", feature ?: "");
    return inquiry.name;
}
