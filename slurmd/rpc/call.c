/* Takes one call from the name lookup to the verified reply. */
#include "slurmd/rpc/call.h"

#include "common/crashpoint.h"
#include "common/loop.h"
#include "proto/msg.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/address.h"
#include "slurmd/rpc/auth_job.h"
#include "slurmd/rpc/frame_io.h"

#include <netinet/tcp.h>

/* look up, sign, connect and send, read, verify */
struct call {
    struct call_plan plan;
    char *host;
    ev_timer start;
    struct auth_job auth;
    struct frame_io io;
    struct frame *reply;
};

static void finish(struct call *call, const struct err *failure)
{
    call->plan.done(call->plan.context, failure ? NULL : call->reply, failure);
    arena_free(call->reply);
    frame_io_close(&call->io);
    free(call->auth.credential);
    free(call->host);
    free(call);
}

static void on_verified(struct auth_job *auth)
{
    struct call *call = CONTAINER_OF(auth, struct call, auth);
    bool trusted = auth->status == AUTH_OK && is_privileged(auth->sender.uid);
    if (auth->status == AUTH_OK && !trusted)
        err_fill(&auth->err, 0, "the reply is from user %u, who is neither root nor SlurmUser",
                 auth->sender.uid);
    finish(call, trusted ? NULL : &auth->err);
}

/* The request's dialect counts, so that a reply cannot choose to go unsigned. */
static int check_unsigned(const struct call *call, struct err *err)
{
    if (!dialect_signs_replies(call->plan.frame.dialect))
        return 0;
    return err_set(err, EPROTONOSUPPORT, "an unsigned reply from Slurm %s",
                   dialect_release(call->reply->dialect));
}

static void on_reply(struct frame_io *io, const struct err *failure)
{
    struct call *call = CONTAINER_OF(io, struct call, io);
    struct err err;
    crash_point("after_answer", msg_name(call->plan.frame.type));
    if (failure) {
        bool expected = call->plan.answer == ANSWER_NONE && failure->code == ENODATA;
        finish(call, expected ? NULL : failure);
    } else if (!(call->reply = frame_decode(buf_bytes(&io->buffer), &err))) {
        finish(call, &err);
    } else if (call->plan.answer != ANSWER_TRUSTED) {
        finish(call, NULL);
    } else if (!call->reply->credential) {
        finish(call, check_unsigned(call, &err) < 0 ? &err : NULL);
    } else {
        call->auth.frame = call->reply;
        call->auth.done = on_verified;
        auth_job_verify(&call->auth);
    }
}

static void on_sent(struct frame_io *io, const struct err *failure)
{
    struct call *call = CONTAINER_OF(io, struct call, io);
    if (failure) {
        if (call->host)
            address_forget(call->host);
        finish(call, failure);
        return;
    }
    crash_point("after_send", msg_name(call->plan.frame.type));
    if (call->plan.answer == ANSWER_NONE)
        shutdown(io->fd, SHUT_WR);
    io->done = on_reply;
    frame_io_read(io, call->plan.timeout);
}

static int open_connection(const union address *address, struct err *err)
{
    AUTO_CLOSE int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
        (connect(fd, &address->any, address_size(address)) < 0 && errno != EINPROGRESS))
        return err_set(err, errno, "connect");
    return take_fd(&fd);
}

static void send_frame(struct call *call)
{
    struct err err;
    crash_point("before_send", msg_name(call->plan.frame.type));
    if (call->plan.may_send && !call->plan.may_send(call->plan.context)) {
        finish(call, &(struct err){ ECANCELED, "the message is withheld" });
        return;
    }
    if (frame_encode_head(&call->plan.frame, &call->io.buffer, &err) < 0 ||
        (call->io.fd = open_connection(&call->plan.address, &err)) < 0) {
        finish(call, &err);
        return;
    }
    /* Only a long message needs longer than connecting does. */
    bool small = call->io.buffer.size + call->plan.frame.body.size < 8 * KIB;
    call->io.tail = call->plan.frame.body; /* so that all branches of a tree share it */
    call->io.done = on_sent;
    frame_io_write(&call->io, small ? node.conf->tcp_timeout : call->plan.timeout);
}

static void on_signed(struct auth_job *auth)
{
    struct call *call = CONTAINER_OF(auth, struct call, auth);
    call->plan.frame.credential = auth->credential;
    if (auth->credential)
        send_frame(call);
    else
        finish(call, &auth->err);
}

static void on_address(void *context, const union address *address, const struct err *err)
{
    struct call *call = context;
    if (!address) {
        finish(call, err);
        return;
    }
    call->plan.address = *address;
    if (call->plan.frame.credential) {
        send_frame(call);
        return;
    }
    call->auth = (struct auth_job){ on_signed, &call->plan.frame, .reader = call->plan.reader };
    auth_job_sign(&call->auth);
}

static void on_start(UNUSED struct ev_loop *loop, ev_timer *start, UNUSED int events)
{
    struct call *call = CONTAINER_OF(start, struct call, start);
    if (call->host)
        address_look_up(call->host, call->plan.port, on_address, call);
    else
        on_address(call, &call->plan.address, NULL);
}

void call_start(const struct call_plan *plan)
{
    struct call *call = NEW(struct call);
    call->plan = *plan;
    call->host = xstrdup_if(plan->host);
    call->io.fd = -1;
    call->io.longest = plan->longest_reply;
    ev_init(&call->start, on_start);
    ev_feed_event(main_loop(), &call->start, EV_TIMER);
}
