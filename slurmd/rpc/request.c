#include "slurmd/rpc/request.h"

#include "common/crashpoint.h"
#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/address.h"
#include "slurmd/rpc/forward.h"
#include "slurmd/rpc/server.h"

#include <utlist.h>

static bool ignore_auth_failure(UNUSED enum auth_failure kind, UNUSED const char *peer,
                                UNUSED const char *detail)
{
    return false;
}

static void ignore_auth_return(void)
{
}

/* As for a program that only makes calls. */
struct rpc_owner rpc_owner = { .note_auth_failure = ignore_auth_failure, ignore_auth_return };

enum {
    MAX_UNVERIFIED = 256
};
static const size_t MAX_UNVERIFIED_BYTES = 4 * FRAME_MAX_BYTES;
static size_t count, unverified, unverified_bytes;

static const uint64_t MAX_BYTES_PER_USER = GIB;
static struct request *of_users;

size_t request_count(void)
{
    return count;
}

bool request_backlog_is_full(void)
{
    return unverified >= MAX_UNVERIFIED || unverified_bytes >= MAX_UNVERIFIED_BYTES;
}

void log_refusal(const union address *peer, const char *what, const char *reason)
{
    log_sparingly(LEVEL_ERROR, "refused %s from %s: %s", what, address_text(peer).text, reason);
}

/* One peer's failures of one kind have a limit of their own, so that they hide no others. */
static void log_auth_failure(const union address *peer, enum auth_failure kind, const char *what,
                             const char *reason)
{
    if (rpc_owner.note_auth_failure(kind, address_text(peer).text, reason))
        log_refusal(peer, what, reason);
}

static void finish(struct request *request, bool in_time)
{
    if (request->replied)
        request->replied(request->context, in_time);
    if (request->prev)
        DL_DELETE(of_users, request);
    frame_io_close(&request->io);
    arena_free(request->body);
    arena_free(request->frame);
    replies_clear(&request->reply.replies);
    buf_clear(&request->received);
    buf_clear(&request->reply_body);
    free(request->auth.credential);
    free(request);
    count--;
}

static void on_sent(struct frame_io *io, const struct err *failure)
{
    struct request *request = CONTAINER_OF(io, struct request, io);
    crash_point("after_reply", msg_name(request->frame->type));
    finish(request, !failure);
}

static void send_reply(struct request *request)
{
    struct err err;
    crash_point("before_reply", msg_name(request->frame->type));
    if ((request->replied && frame_io_was_abandoned(&request->io)) ||
        frame_encode(&request->reply, &request->io.buffer, &err) < 0) {
        finish(request, false);
        return;
    }
    request->io.done = on_sent;
    frame_io_write(&request->io, node.conf->message_timeout);
}

static void on_signed(struct auth_job *auth)
{
    struct request *request = CONTAINER_OF(auth, struct request, auth);
    request->reply.credential = auth->credential;
    if (auth->credential)
        send_reply(request);
    else
        finish(request, false);
}

static void on_closing(UNUSED struct ev_loop *loop, ev_timer *closing, UNUSED int events)
{
    struct request *request = CONTAINER_OF(closing, struct request, closing);
    if (request->expects_reply)
        send_reply(request);
    else
        finish(request, false);
}

/* The one reply goes when this node and all those below it have answered. */
static void try_sending(struct request *request)
{
    if (!request->answered || request->forwarding)
        return;
    request->reply.dialect = request->frame->dialect;
    request->reply.body = buf_bytes(&request->reply_body);
    if (!request->expects_reply || !dialect_signs_replies(request->reply.dialect)) {
        request->reply.flags = FRAME_NO_CREDENTIAL;
        ev_init(&request->closing, on_closing);
        ev_feed_event(main_loop(), &request->closing, EV_TIMER);
        return;
    }
    /* A user could otherwise show root's signature to somebody else. */
    uid_t reader = is_privileged(request->uid) ? AUTH_ANY_READER : request->uid;
    request->auth = (struct auth_job){ on_signed, &request->reply, .reader = reader };
    auth_job_sign(&request->auth);
}

void request_reply(struct request *request, enum msg_type type, const void *msg)
{
    struct err err;
    if (msg_encode(type, request->frame->dialect, msg, &request->reply_body, &err) < 0) {
        log_error("cannot answer %s: %s", msg_name(request->frame->type), err.text);
        request->expects_reply = false;
    }
    request->reply.type = type;
    request->answered = true;
    try_sending(request);
}

void request_reply_rc(struct request *request, int rc)
{
    rc = dialect_code(request->frame->dialect, rpc_owner.code_for(request, rc));
    request_reply(request, MSG_RC, &(struct msg_rc){ rc });
}

void request_refuse(struct request *request, int rc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *reason = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *what =
        xasprintf("%s (%u)", msg_name(request->frame->type), request->frame->type);
    if (rc == RC_USER_ID_MISSING)
        log_auth_failure(&request->peer, FAILURE_WRONG_USER, what, reason);
    else if (rc == RC_PROTOCOL_VERSION)
        log_auth_failure(&request->peer, FAILURE_PROTOCOL_VERSION, what, reason);
    else
        log_refusal(&request->peer, what, reason);
    request_reply_rc(request, rc);
}

static void on_forwarded(void *context)
{
    struct request *request = context;
    request->forwarding = false;
    try_sending(request);
}

/* Counts the request in, and says whether its sender's now hold more than one user's share. */
static bool exceeds_share(struct request *request)
{
    uint64_t connections = 0, bytes = 0;
    DL_APPEND(of_users, request);
    for (const struct request *each = of_users; each; each = each->next) {
        if (each->uid != request->uid)
            continue;
        size_t copies = 1 + MIN(each->frame->forward.count, FORWARD_MAX_WIDTH);
        size_t body = each->frame->body.size;
        connections += copies;
        bytes += body + copies * (each->received.size - body);
    }
    return connections > server_connection_limit() || bytes > MAX_BYTES_PER_USER;
}

static void dispatch(struct request *request)
{
    const struct frame *frame = request->frame;
    const struct route *route = rpc_owner.find_route(frame->type);
    struct err err;
    request->expects_reply = !route || !route->one_way;
    if (!is_privileged(request->uid) && (!route || route->senders == FROM_CONTROLLER)) {
        request_refuse(request, route ? RC_USER_ID_MISSING : EINVAL,
                       "uid %u is not authorized to send it", request->uid);
        return;
    }
    if (!is_privileged(request->uid) && exceeds_share(request)) {
        request_refuse(request, EAGAIN, "uid %u has too much under way", request->uid);
        return;
    }
    /* Also what this node cannot serve: those below it may be stock. */
    if (frame->forward.count) {
        request->forwarding = true;
        forward_start(frame, &request->peer, request->expects_reply, &request->reply.replies,
                      on_forwarded, request);
    }
    if (!route)
        request_refuse(request, EINVAL, "drover does not support this request");
    else if (!(request->body = msg_decode(frame->type, frame->dialect, frame->body, &err)))
        request_refuse(request, err.code == EPROTONOSUPPORT ? RC_PROTOCOL_VERSION : EINVAL, "%s",
                       err.text);
    else
        rpc_owner.serve(route, request);
}

static void on_verified(struct auth_job *auth)
{
    struct request *request = CONTAINER_OF(auth, struct request, auth);
    unverified--;
    unverified_bytes -= request->received.size;
    if (auth->status == AUTH_OK) {
        request->uid = auth->sender.uid;
        log_debug("%s from user %u at %s", msg_name(request->frame->type), request->uid,
                  address_text(&request->peer).text);
        dispatch(request);
        return;
    }
    /* With no reply the controller requeues a launch; with an error it would fail the job. */
    log_auth_failure(&request->peer, auth_job_failure(auth), msg_name(request->frame->type),
                     auth->err.text);
    finish(request, false);
}

void request_admit(int fd, union address peer, struct buf frame)
{
    struct request *request = NEW(struct request);
    struct err err;
    request->io.fd = fd;
    count++;
    request->peer = peer;
    request->arrived_at = monotonic_seconds();
    request->received = frame;
    if (!(request->frame = frame_decode(buf_bytes(&request->received), &err))) {
        if (err.code == EPROTONOSUPPORT)
            log_auth_failure(&peer, FAILURE_PROTOCOL_VERSION, "a message", err.text);
        else
            log_refusal(&peer, "a malformed message", err.text);
        finish(request, false);
        return;
    }
    unverified++;
    unverified_bytes += frame.size;
    request->auth = (struct auth_job){ on_verified, request->frame, .caller_counts_failure = true };
    auth_job_verify(&request->auth);
}
