/* Makes and removes the sockets. One worker does both, so a reused name is never removed late. */
#include "slurmd/stepsock/stepsock.h"

#include "common/acceptor.h"
#include "common/alloc.h"
#include "common/unix_socket.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/stepsock/client.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <uthash.h>

static struct step_socket {
    uint64_t key; /* job and step: the name has no restart count, so the newest run gets it */
    const struct step *step; /* NULL once it is on its way out */
    char *path;
    int fd;
    struct err *failure;
    struct work_item making, removal;
    struct acceptor acceptor;
    UT_hash_handle hh;
} * sockets;

static void on_connection(struct acceptor *acceptor)
{
    int fd = acceptor_take(acceptor, NULL);
    if (fd >= 0)
        stepsock_admit(fd, CONTAINER_OF(acceptor, struct step_socket, acceptor)->step->id);
}

static void make(struct work_item *item)
{
    struct step_socket *socket = CONTAINER_OF(item, struct step_socket, making);
    struct err err;
    if ((socket->fd = unix_listen(socket->path, SOCK_STREAM, 0777, &err)) < 0)
        socket->failure = xmemdup(&err, sizeof err);
}

static void on_made(struct work_item *item)
{
    struct step_socket *socket = CONTAINER_OF(item, struct step_socket, making);
    AUTO_FREE struct err *failure = socket->failure;
    if (!socket->step)
        return;
    if (failure)
        log_warning("scontrol and pam_slurm_adopt will not find %s: %s",
                    step_id_title(socket->step->id).text, failure->text);
    else
        acceptor_start(&socket->acceptor, socket->fd);
}

static char *path_of(const struct step *step)
{
    struct slurm_step id = step_slurm_id(step);
    if (id.het_component == NO_VAL32)
        return xasprintf("%s/%s_%u.%u", node.spool_dir, node.name, id.job, id.step);
    return xasprintf("%s/%s_%u.%u.%u", node.spool_dir, node.name, id.job, id.step,
                     id.het_component);
}

static void open_socket(const struct step *step, uint64_t key)
{
    struct step_socket *socket = NEW(struct step_socket);
    *socket = (struct step_socket){ key, step, path_of(step), -1, .acceptor = { on_connection } };
    HASH_ADD(hh, sockets, key, sizeof key, socket);
    worker_run(WORKER_SOCKETS, &socket->making, make, on_made);
}

static void remove_name(struct work_item *item)
{
    unlink(CONTAINER_OF(item, struct step_socket, removal)->path);
}

static void on_removed(struct work_item *item)
{
    AUTO_FREE struct step_socket *socket = CONTAINER_OF(item, struct step_socket, removal);
    close_fd(&socket->fd);
    free(socket->path);
}

static void close_socket(struct step_socket *socket)
{
    HASH_DEL(sockets, socket);
    socket->step = NULL;
    acceptor_stop(&socket->acceptor);
    worker_run(WORKER_SOCKETS, &socket->removal, remove_name, on_removed);
}

void stepsock_advance(struct step *step)
{
    uint64_t key = (uint64_t)step->id.job << 32 | step->id.step;
    struct step_socket *socket;
    HASH_FIND(hh, sockets, &key, sizeof key, socket);
    if (step->facts.result_us) {
        if (socket && socket->step == step)
            close_socket(socket);
    } else if (!socket || socket->step->facts.accepted_us < step->facts.accepted_us) {
        if (socket)
            close_socket(socket);
        open_socket(step, key);
    }
}

static bool is_socket_name(const char *name)
{
    size_t length = strlen(node.name);
    if (strncmp(name, node.name, length) != 0 || name[length] != '_')
        return false;
    const char *numbers = name + length + 1;
    return strchr(numbers, '.') && !numbers[strspn(numbers, "0123456789.")];
}

/* One that still answers is a stock slurmstepd's. */
static bool is_abandoned(const char *path)
{
    struct err err;
    struct stat status;
    AUTO_CLOSE int fd = unix_connect(path, SOCK_STREAM, &err);
    return fd < 0 && err.code == ECONNREFUSED && lstat(path, &status) == 0 &&
           S_ISSOCK(status.st_mode);
}

static void sweep(UNUSED struct work_item *item)
{
    AUTO_CLOSEDIR DIR *dir = opendir(node.spool_dir);
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        AUTO_FREE char *path = xasprintf("%s/%s", node.spool_dir, entry->d_name);
        if (is_socket_name(entry->d_name) && is_abandoned(path))
            unlink(path);
    }
}

static void on_swept(struct work_item *item)
{
    free(item);
}

void stepsock_sweep(void)
{
    worker_run(WORKER_SOCKETS, NEW(struct work_item), sweep, on_swept);
}
