#include "slurmd/mpi/relay.h"

#include "common/acceptor.h"
#include "common/env.h"
#include "common/loop.h"
#include "common/quota.h"
#include "common/unix_socket.h"
#include "proto/auth.h"
#include "slurmd/conf/node.h"
#include "slurmd/controller/node_call.h"
#include "slurmd/jobs/job.h"
#include "slurmd/rpc/frame_io.h"
#include "stepd/shared/mpi_link.h"
#include "stepd/shared/verdict.h"

#include <signal.h>
#include <string.h>
#include <utlist.h>

/* The last part of a socket's path, before "<job>.<step>". */
static const char PMI2_MAILBOX[] = "sock.pmi2.", PMIX_MAILBOX[] = "drover.pmix.";
/* A server that hears from stock's PMIx can tell the user why the step cannot work. */
static const char STOCK_PMIX_MAILBOX[] = "stepd.slurm.pmix.";

static const double RETRY_SECONDS = 4;

enum {
    MAX_REQUESTS = 32 /* at once; more than a server ever asks */
};

static struct relay {
    struct step_id id;
    uint32_t uid, leader;
    bool is_pmix;
    char *folder;
    /* The leader is known to be the user's job. Until then, nothing is done in its name. */
    bool trusted;
    bool has_ended_step;
    size_t requests;
    int fd;
    struct acceptor acceptor;
    ev_timer inquiry; /* about the leader */
    struct relay *prev, *next;
} * relays;

/* It may outlive its relay, so it has only the step's id. */
struct request {
    struct step_id id;
    bool is_pmix;
    struct frame_io io;
};

static struct relay *find(struct step_id id)
{
    for (struct relay *relay = relays; relay; relay = relay->next)
        if (memcmp(&relay->id, &id, sizeof id) == 0)
            return relay;
    return NULL;
}

static void tell_user(const struct relay *relay, const char *text)
{
    struct step *step = step_find(relay->id);
    const char *plugin = relay->is_pmix ? "mpi/pmix" : "mpi/pmi2";
    char safe[512];
    AUTO_FREE char *line = xasprintf("drover: error: %s on %s: %s", plugin, node.name,
                                     text_escape(safe, sizeof safe, text));
    log_sparingly(LEVEL_INFO, "%s: %s: %s", step_id_title(relay->id).text, plugin, text);
    if (step)
        step_notice(step, line);
}

static void end_request(struct frame_io *io, UNUSED const struct err *failure)
{
    AUTO_FREE struct request *request = CONTAINER_OF(io, struct request, io);
    struct relay *relay = find(request->id);
    if (relay && relay->requests)
        relay->requests--;
    frame_io_close(io);
}

static void answer(struct request *request, int32_t error)
{
    buf_clear(&request->io.buffer);
    buf_append(&request->io.buffer, &error, sizeof error);
    request->io.done = end_request;
    frame_io_write(&request->io, node.conf->message_timeout);
}

static void on_forwarded(void *context, const struct frame *reply, const struct err *failure)
{
    struct request *request = context;
    struct err err;
    struct msg_rc *code = reply && reply->type == MSG_RC
                              ? msg_decode(MSG_RC, reply->dialect, reply->body, &err)
                              : NULL;
    if (failure && failure->code == NO_SUCH_NODE)
        answer(request, EHOSTUNREACH);
    else if (!code)
        answer(request, failure && failure->code ? failure->code : ECOMM);
    else if (code->rc == ENOENT && request->is_pmix) /* only stock looks for a file */
        answer(request, EPROTONOSUPPORT);
    else
        answer(request, code->rc);
    arena_free(code);
}

/* This goes out as root's, so the server has no say in the path. */
static void forward(struct request *request, const struct relay *relay, const char *name,
                    struct bytes data)
{
    struct step *step = step_find(relay->id);
    AUTO_FREE char *path =
        xasprintf("%s/%s%u.%u", node.conf->spool_pattern,
                  relay->is_pmix ? PMIX_MAILBOX : PMI2_MAILBOX, relay->leader, relay->id.step);
    if (!step) {
        answer(request, EHOSTUNREACH);
        return;
    }
    step_read_nodes(step);
    enum dialect dialect = step->facts.placement.dialect; /* which all the step's nodes read */
    node_call(&(struct node_call){ name, &step->peers, dialect, MSG_FORWARD_DATA,
                                   &(struct msg_forward_data){ path, data }, AUTH_ANY_READER,
                                   on_forwarded, request });
    buf_clear(&request->io.buffer);
}

static void cancel_step(const struct relay *relay, int number)
{
    struct step *step = step_find(relay->id);
    if (step)
        step_cancel_everywhere(step, relay->leader, number, 0);
}

/* srun must have had the cause first. */
void mpi_advance(const struct step *step)
{
    const struct facts *facts = &step->facts;
    if (!facts->failure || strcmp(facts->failure->stage, STAGE_MPI) != 0 ||
        !facts->reached[MILESTONE_OUTPUT_SENT] || facts->stop_us)
        return;
    struct relay *relay = find(step->id);
    if (!relay || !relay->trusted || relay->has_ended_step)
        return;
    relay->has_ended_step = true;
    cancel_step(relay, SIGKILL);
}

static void on_request(struct frame_io *io, const struct err *failure)
{
    struct request *request = CONTAINER_OF(io, struct request, io);
    const struct relay *relay = find(request->id);
    struct mpi_request head;
    if (failure || !relay || io->buffer.size < sizeof head) {
        end_request(io, failure);
        return;
    }
    memcpy(&head, io->buffer.data, sizeof head);
    head.node[sizeof head.node - 1] = '\0';
    struct bytes data = { io->buffer.data + sizeof head, io->buffer.size - sizeof head };
    if (head.kind == MPI_REQUEST_SEND) {
        forward(request, relay, head.node, data);
    } else if (head.kind == MPI_REQUEST_KILL) {
        cancel_step(relay, SIGKILL);
        answer(request, 0);
    } else if (head.kind == MPI_REQUEST_ABORT) {
        const struct step *step = step_find(relay->id);
        cancel_step(relay, step ? dialect_abort_signal(step->facts.placement.dialect) : SIGKILL);
        answer(request, 0);
    } else if (head.kind == MPI_REQUEST_TELL) {
        AUTO_FREE char *text = xstrndup((const char *)data.data, data.size);
        tell_user(relay, text);
        answer(request, 0);
    } else {
        answer(request, ENOSYS);
    }
}

static void on_connection(struct acceptor *acceptor)
{
    struct relay *relay = CONTAINER_OF(acceptor, struct relay, acceptor);
    if (relay->requests >= MAX_REQUESTS) {
        acceptor_pause(acceptor);
        return;
    }
    int fd = acceptor_take(acceptor, NULL);
    if (fd < 0)
        return;
    struct request *request = NEW(struct request);
    *request = (struct request){ relay->id, relay->is_pmix, { on_request, .fd = fd } };
    relay->requests++;
    frame_io_read(&request->io, node.conf->message_timeout);
}

static void on_leader_known(void *context, struct answer *reply)
{
    AUTO_FREE struct step_id *id = context;
    struct relay *relay = find(*id);
    if (!relay)
        return;
    if (!reply) {
        timer_set(&relay->inquiry, jittered(RETRY_SECONDS));
        return;
    }
    const struct msg_job_info_reply *info = reply->type == MSG_JOB_INFO_REPLY ? reply->body : NULL;
    relay->trusted =
        info && info->record_count && info->job == relay->leader && info->uid == relay->uid;
    if (relay->trusted)
        acceptor_start(&relay->acceptor, relay->fd);
    else
        tell_user(relay, "the step's first component is not a job of this user");
}

static void listen_once_trusted(UNUSED struct ev_loop *loop, ev_timer *inquiry, UNUSED int events)
{
    struct relay *relay = CONTAINER_OF(inquiry, struct relay, inquiry);
    if (relay->trusted)
        acceptor_start(&relay->acceptor, relay->fd);
    else
        controller_call(&(struct controller_question){
            MSG_JOB_INFO, &(struct msg_job_info){ relay->leader }, on_leader_known,
            xmemdup(&relay->id, sizeof relay->id) });
}

int relay_open(struct step_id id, const char *folder, const struct strv *plan, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/" MPI_RELAY, folder);
    int fd = unix_listen(path, SOCK_STREAM, 0666, err);
    if (fd < 0)
        return -1;
    struct relay *relay = NEW(struct relay);
    relay->id = id;
    relay->uid = mpi_plan_number(plan, "uid", UINT32_MAX);
    relay->leader = mpi_plan_number(plan, "leader", id.job);
    relay->trusted = relay->leader == id.job;
    relay->is_pmix = strcmp(env_get(plan, "kind") ?: "", "pmix") == 0;
    relay->folder = xstrdup(folder);
    relay->fd = fd;
    relay->acceptor.ready = on_connection;
    ev_init(&relay->inquiry, listen_once_trusted);
    ev_invoke(main_loop(), &relay->inquiry, EV_TIMER);
    DL_PREPEND(relays, relay); /* so that a job's newest run is found first */
    return 0;
}

bool relay_close(struct step_id id)
{
    AUTO_FREE struct relay *relay = find(id);
    if (!relay)
        return false;
    DL_DELETE(relays, relay);
    ev_timer_stop(main_loop(), &relay->inquiry);
    acceptor_stop(&relay->acceptor);
    close(relay->fd);
    free(relay->folder);
    return true;
}

/* Returns the "<job>.<step>" in the path of a mailbox, or NULL. */
static const char *addressee(const char *path, bool *is_pmix)
{
    const char *const kinds[] = { PMI2_MAILBOX, PMIX_MAILBOX, STOCK_PMIX_MAILBOX };
    const char *name = basename(path);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        *is_pmix = kinds[i] != PMI2_MAILBOX;
        if (text_starts_with(name, kinds[i]))
            return name + strlen(kinds[i]);
    }
    return NULL;
}

bool mpi_is_mailbox(const char *path)
{
    return addressee(path, &(bool){ false });
}

int mpi_open_mailbox(const char *path, uid_t sender, uid_t *owner, struct err *err)
{
    bool is_pmix;
    const char *wanted = addressee(path, &is_pmix);
    for (const struct relay *relay = relays; relay; relay = relay->next) {
        struct phrase name;
        snprintf(name.text, sizeof name.text, "%u.%u", relay->leader, relay->id.step);
        if (!relay->trusted || relay->is_pmix != is_pmix || strcmp(name.text, wanted) != 0)
            continue;
        if (sender != relay->uid && !is_privileged(sender))
            return err_set(err, EACCES, "step %s is another user's", wanted);
        *owner = relay->uid;
        AUTO_FREE char *inbox = xasprintf("%s/" MPI_INBOX, relay->folder);
        return unix_connect(inbox, SOCK_STREAM, err);
    }
    return err_set(err, EAGAIN, "step %s has no MPI server here", wanted);
}
