#include "slurmd/steps/x11_signer.h"

#include "common/acceptor.h"
#include "common/alloc.h"
#include "common/unix_socket.h"
#include "proto/msg.h"
#include "slurmd/rpc/auth_job.h"
#include "stepd/shared/x11_link.h"

#include <sys/socket.h>
#include <sys/stat.h>

/* It signs one at a time, so that its user cannot keep the node's other messages waiting. */
struct x11_signer {
    int listener, asker; /* the first is -1 once it is closed */
    struct acceptor acceptor;
    uid_t reader;
    struct buf body;
    struct frame frame;
    struct auth_job auth;
};

static void free_if_closed(struct x11_signer *signer)
{
    if (signer->listener >= 0 || signer->asker >= 0)
        return;
    buf_clear(&signer->body);
    free(signer);
}

static void on_signed(struct auth_job *auth)
{
    struct x11_signer *signer = CONTAINER_OF(auth, struct x11_signer, auth);
    AUTO_FREE char *credential = auth->credential;
    struct frame frame = signer->frame;
    struct buf bytes = { 0 };
    frame.credential = credential;
    if (credential && frame_encode(&frame, &bytes, &auth->err) == 0)
        send(signer->asker, bytes.data, bytes.size, MSG_NOSIGNAL);
    buf_clear(&bytes);
    close_fd(&signer->asker);
    if (signer->listener >= 0)
        acceptor_start(&signer->acceptor, signer->listener);
    free_if_closed(signer);
}

static void on_asked(struct acceptor *acceptor)
{
    struct x11_signer *signer = CONTAINER_OF(acceptor, struct x11_signer, acceptor);
    if ((signer->asker = acceptor_take(acceptor, NULL)) < 0)
        return;
    acceptor_stop(acceptor);
    signer->auth = (struct auth_job){ on_signed, &signer->frame, .reader = signer->reader };
    auth_job_sign(&signer->auth);
}

/* The hook gets into the folder as root, and must still reach the socket once it is the user. */
static int listen_in(const char *folder, uid_t user, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/" X11_SIGNER, folder);
    AUTO_CLOSE int listener = unix_listen(path, SOCK_SEQPACKET, 0600, err);
    if (listener >= 0 && (chown(path, user, -1) < 0 || chmod(folder, 0711) < 0))
        return err_set(err, errno, "give %s to its user", path);
    return take_fd(&listener);
}

struct x11_signer *x11_signer_open(const char *folder, const struct step_spec *spec,
                                   struct err *err)
{
    const struct accepted *step = &spec->accepted.accepted;
    enum dialect dialect = spec->placement.placement.dialect;
    struct msg_x11_client msg = { step->id.job, spec->x11.target_port, spec->x11.target,
                                  step->run };
    struct x11_signer *signer = NEW(struct x11_signer);
    *signer = (struct x11_signer){ -1, -1, { on_asked }, step->uid };
    if (msg_encode(MSG_X11_CLIENT, dialect, &msg, &signer->body, err) < 0 ||
        (signer->listener = listen_in(folder, step->uid, err)) < 0) {
        free_if_closed(signer);
        return NULL;
    }
    signer->frame = (struct frame){ .dialect = dialect,
                                    .type = MSG_X11_CLIENT,
                                    .body = buf_bytes(&signer->body) };
    acceptor_start(&signer->acceptor, signer->listener);
    return signer;
}

void x11_signer_close(struct x11_signer *signer)
{
    if (!signer)
        return;
    acceptor_stop(&signer->acceptor);
    close_fd(&signer->listener);
    free_if_closed(signer);
}
