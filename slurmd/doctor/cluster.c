/* What ties the node to its cluster: its key, the controller, the clock and slurm.conf's hash. */
#include "common/alloc.h"
#include "common/strv.h"
#include "proto/auth.h"
#include "proto/dialect.h"
#include "proto/msg.h"
#include "slurmd/conf/key_file.h"
#include "slurmd/conf/node.h"
#include "slurmd/doctor/exams.h"
#include "slurmd/rpc/address.h"
#include "slurmd/rpc/dialect_search.h"
#include "slurmd/rpc/exchange.h"

#include <time.h>

enum {
    MUNGE_DEFAULT_TTL = 300,
    TOKEN_DEFAULT_TTL = 60,
    /* So that a wrong clock still gets an answer. It is the most that MUNGE allows. */
    LONG_TTL = 3600,
    NOTABLE_SKEW = 10, /* seconds */
};

/* A controller that has answered. */
struct contact {
    const char *name;
    union address address;
    enum dialect native; /* its own release's */
};

/* Only root can read the key. Others can see whether the sack socket signs for them. */
static bool examine_keys(void)
{
    struct frame frame = { .dialect = DIALECT_NEWEST, .type = MSG_PING };
    struct err err;
    check_begin(CHECK_MUNGE, GRADE_FAILED, "the key's disk or the sack socket",
                "look for a hung mount");
    bool has_read = geteuid() != 0 || (node.keys = key_file_read(node.conf->path, &err));
    struct auth_options options = node_auth_options();
    options.type = AUTH_TYPE_SLURM;
    AUTO_FREE char *token = has_read ? auth_sign(&options, &frame, geteuid(), &err) : NULL;
    frame.credential = token;
    if (token && (!node.keys ||
                  auth_verify(&options, &frame, &(struct auth_sender){ 0 }, &err) == AUTH_OK)) {
        check_ok(CHECK_MUNGE, "auth/slurm signs with %s",
                 node.keys ? node.keys->path : "the sack socket");
        return true;
    }
    check_fail(CHECK_MUNGE, "%s", err.text);
    check_remedy(CHECK_MUNGE, "copy the controller's slurm.key or slurm.jwks, for root alone to "
                              "read; and start the daemon");
    return false;
}

static bool examine_munge(void)
{
    if (conf_needs_keys(node.conf) && !examine_keys())
        return false;
    if (node.conf->auth_type == AUTH_TYPE_SLURM && node.conf->cred_type == AUTH_TYPE_SLURM)
        return true;
    const struct auth_options options = { node.conf->munge_socket, node.conf->auth_ttl };
    struct frame frame = { .dialect = DIALECT_NEWEST, .type = MSG_PING };
    struct auth_sender sender;
    struct err err;
    check_begin(CHECK_MUNGE, GRADE_FAILED, "munged", "it hangs: run `systemctl restart munge`");
    AUTO_FREE char *credential = auth_sign(&options, &frame, geteuid(), &err);
    frame.credential = credential;
    if (credential && auth_verify(&options, &frame, &sender, &err) == AUTH_OK) {
        check_ok(CHECK_MUNGE, "munged signs and verifies");
        return true;
    }
    check_fail(CHECK_MUNGE, "%s", err.text);
    check_remedy(CHECK_MUNGE, "run `systemctl restart munge`; if that fails, see "
                              "`journalctl -u munge`. AuthInfo may name another socket");
    return false;
}

/*
 * The reply is not verified. With a wrong clock that would fail, and the skew could not be
 * reported. Nothing acts on the reply.
 */
static int ask(const struct contact *contact, enum dialect dialect, enum msg_type type,
               const void *msg, struct exchange *exchange, struct err *err)
{
    union address address = contact->address;
    struct addrinfo where = { .ai_addr = &address.any, .ai_addrlen = address_size(&address) };
    *exchange = (struct exchange){ node_auth_options(), node.conf->slurm_uid, answer_seconds, msg };
    exchange->auth.ttl_seconds = LONG_TTL;
    return exchange_run(exchange, &where, dialect, type, err);
}

/* Returns 1 if the controller takes the dialect, 0 if it refuses, or -1. */
static int ping(const struct contact *contact, enum dialect dialect, struct err *err)
{
    AUTO_EXCHANGE struct exchange exchange = { 0 };
    if (ask(contact, dialect, MSG_PING, NULL, &exchange, err) < 0)
        return dialect_was_refused(err) ? 0 : -1;
    return dialect_check_ping(exchange.reply, dialect, err) == 0;
}

static int find_dialect(struct contact *contact, struct err *err)
{
    struct dialect_search search =
        dialect_search_begin(DIALECT_SPOKEN, DIALECT_OLDEST, DIALECT_NEWEST);
    int taken;
    do {
        if ((taken = ping(contact, search.trying, err)) < 0)
            return -1;
    } while (dialect_search_next(&search, taken));
    contact->native = search.accepted;
    return search.accepted ? 0 : err_set(err, EACCES, "it refuses this node's messages");
}

static void advise_on(const struct err *err)
{
    if (err->code == EACCES)
        check_remedy(CHECK_CONTROLLER,
                     "its log says why. Compare %s, the clocks and SlurmUser. drover supports "
                     "Slurm %s to %s",
                     node.conf->auth_type == AUTH_TYPE_SLURM
                         ? "slurm.key or slurm.jwks"
                         : "munge.key (`munge -n | ssh CONTROLLER unmunge`)",
                     dialect_release(DIALECT_SPOKEN), dialect_release(DIALECT_NEWEST));
    else
        check_remedy(CHECK_CONTROLLER, "see that slurmctld runs there; then check SlurmctldHost, "
                                       "SlurmctldPort and any firewall");
}

static void report_release(const struct contact *contact)
{
    check_ok(CHECK_CONTROLLER, "%s answers, and runs Slurm %s%s", contact->name,
             dialect_release(contact->native),
             contact->native == DIALECT_NEWEST ? " or later" : "");
    if (dialect_is_supported(contact->native))
        return;
    check_add(CHECK_CONTROLLER, GRADE_FAILED, "drover " DROVER_VERSION " supports Slurm %s to %s",
              dialect_release(DIALECT_SPOKEN), dialect_release(DIALECT_NEWEST));
    check_remedy(CHECK_CONTROLLER, "upgrade Slurm, or keep slurmd on this node");
}

/* The first that answers. */
static bool examine_controllers(struct contact *contact)
{
    const struct conf *conf = node.conf;
    AUTO_STRV struct strv failures = { 0 };
    struct err err = { 0 }, advice = { 0 };
    bool answered = false;
    for (size_t i = 0; i < conf->controller_count && !answered; i++) {
        const char *host = conf->controller_address ?: conf->controllers[i].address;
        *contact = (struct contact){ conf->controllers[i].name };
        check_begin(CHECK_CONTROLLER, GRADE_FAILED, host,
                    "see that slurmctld runs there, and that its name resolves");
        answered = address_look_up_now(host, conf->controller_port, &contact->address, &err) == 0 &&
                   find_dialect(contact, &err) == 0;
        if (!answered)
            strv_take(&failures, xasprintf("%s (%s, port %u): %s", contact->name, host,
                                           conf->controller_port, err.text));
        if (!answered && advice.code != EACCES)
            advice = err;
    }
    if (answered)
        report_release(contact);
    else
        check_fail(CHECK_CONTROLLER, "no controller answers");
    for (size_t i = 0; i < failures.count; i++)
        check_add(CHECK_CONTROLLER, GRADE_WARNING, "%s", failures.items[i]);
    bool usable = answered && dialect_is_supported(contact->native);
    if (failures.count && (usable || !answered))
        advise_on(&advice);
    return usable;
}

/* Job credentials expire sooner than MUNGE's, unless the site says otherwise. */
static void judge_clock(int64_t ahead)
{
    int64_t skew = llabs(ahead);
    uint32_t usual = conf_needs_keys(node.conf) ? TOKEN_DEFAULT_TTL : MUNGE_DEFAULT_TTL;
    int64_t most = MIN(node.conf->auth_ttl ?: usual, node.conf->cred_expire);
    if (skew < MIN(NOTABLE_SKEW, most)) {
        check_ok(CHECK_CLOCK, "within %jd s of the controller's", (intmax_t)skew + 1);
        return;
    }
    check_set(CHECK_CLOCK, skew < most ? GRADE_WARNING : GRADE_FAILED,
              "this node's clock is %jd s %s the controller's; credentials fail from %jd s",
              (intmax_t)skew, ahead > 0 ? "ahead of" : "behind", (intmax_t)most);
    check_remedy(CHECK_CLOCK, "synchronise both: see `timedatectl` or `chronyc tracking`");
}

/* The controller only logs a difference, and every edit of a shared file makes one for a while. */
static void judge_hash(const struct msg_config_reply *theirs)
{
    uint32_t ours = node.conf->hash;
    if (ours == theirs->conf_hash) {
        check_ok(CHECK_HASH, "slurm.conf is the same as the controller's");
    } else if (theirs->debug_flags & DEBUG_NO_CONF_HASH) {
        check_ok(CHECK_HASH, "slurm.conf differs from the controller's, as NO_CONF_HASH allows");
    } else {
        check_warn(CHECK_HASH,
                   "slurm.conf differs from the controller's (hash %#x here, %#x there)", ours,
                   theirs->conf_hash);
        check_remedy(CHECK_HASH, "make the files equal, comments and Includes too, and run "
                                 "`scontrol reconfigure`; or set DebugFlags=NO_CONF_HASH");
    }
}

static void *read_reply(const struct exchange *exchange, enum msg_type wanted, struct err *err)
{
    const struct frame *reply = exchange->reply;
    if (reply->type == wanted)
        return msg_decode(reply->type, reply->dialect, reply->body, err);
    AUTO_ARENA struct msg_rc *refusal =
        reply->type == MSG_RC ? msg_decode(reply->type, reply->dialect, reply->body, err) : NULL;
    err_fill(err, 0, "%s", refusal ? rc_text(refusal->rc) : msg_name(reply->type));
    return NULL;
}

/* Replies of newer releases have no credential, so the time comes from the body. */
static void compare_with(const struct contact *contact)
{
    AUTO_EXCHANGE struct exchange exchange = { 0 };
    AUTO_ARENA struct msg_config_reply *theirs = NULL;
    struct err err;
    check_begin(CHECK_HASH, GRADE_SKIPPED, contact->name, "try again when it is less busy");
    if (ask(contact, contact->native, MSG_CONFIG, NULL, &exchange, &err) < 0 ||
        !(theirs = read_reply(&exchange, MSG_CONFIG_REPLY, &err))) {
        check_skip(CHECK_CLOCK, "%s did not tell its time: %s", contact->name, err.text);
        check_skip(CHECK_HASH, "%s did not tell its configuration: %s", contact->name, err.text);
        return;
    }
    judge_clock(time(NULL) - theirs->now);
    judge_hash(theirs);
}

/* A drain is no failure: a health check would then keep its own drain alive. */
static void examine_registration(const struct contact *contact)
{
    AUTO_EXCHANGE struct exchange exchange = { 0 };
    AUTO_ARENA struct msg_node_info_reply *info = NULL;
    struct msg_node_info query = { node.name };
    struct err err;
    check_begin(CHECK_REGISTRATION, GRADE_SKIPPED, contact->name, "try again when it is less busy");
    if (ask(contact, contact->native, MSG_NODE_INFO, &query, &exchange, &err) < 0 ||
        !(info = read_reply(&exchange, MSG_NODE_INFO_REPLY, &err))) {
        check_skip(CHECK_REGISTRATION, "%s did not tell of the node: %s", contact->name, err.text);
    } else if (!info->record_count) {
        check_fail(CHECK_REGISTRATION, "the controller has no node %s", node.name);
        check_remedy(CHECK_REGISTRATION, "add it to the controller's slurm.conf, and restart that");
    } else if (info->state & SLURM_NODE_REJECTED) {
        check_fail(CHECK_REGISTRATION, "the controller rejects this node: %s",
                   info->reason ?: "its log says why");
        check_remedy(CHECK_REGISTRATION, "make NodeName and gres.conf agree with the machine, "
                                         "restart the daemon, and resume the node");
    } else {
        check_ok(CHECK_REGISTRATION, "the controller knows this node, and has not rejected it");
        if (info->reason)
            check_add(CHECK_REGISTRATION, GRADE_OK, "it is out of service: %s", info->reason);
    }
}

void examine_cluster(void)
{
    struct contact contact;
    check_skip(CHECK_CONTROLLER, "needs MUNGE");
    check_skip(CHECK_CLOCK, "needs the controller");
    check_skip(CHECK_HASH, "needs the controller");
    check_skip(CHECK_REGISTRATION, "needs the controller");
    if (!examine_munge() || !examine_controllers(&contact))
        return;
    compare_with(&contact);
    examine_registration(&contact);
}
