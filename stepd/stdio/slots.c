/* Makes the relay's pipes and terminals, and keeps the descriptor store up to date. */
#include "stepd/stdio/fd_store_socket.h"
#include "stepd/stdio/parts.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

static void release(struct relay *relay, uint32_t slot)
{
    if (relay->slots[slot] < 0)
        return;
    relay->owner.store.release(relay->owner.context, slot);
    close_fd(&relay->slots[slot]);
}

void slots_keep(struct relay *relay, uint32_t slot, int fd)
{
    release(relay, slot);
    relay->slots[slot] = fd;
    relay->owner.store.hold(relay->owner.context, slot, fd);
    COMMIT(relay->ledger.held[slot], true);
}

/* Inside a socket, since each close of the file itself would make the daemon wait for its server.
 */
void slots_keep_file(struct stream *stream, int fd)
{
    int store_socket = fd_store_socket_create(fd);
    close_fd(&stream->file);
    stream->file = fd;
    if (store_socket >= 0)
        slots_keep(stream->task->relay, stream_file_slot(stream), store_socket);
    else /* an adopter then knows that a part is missing */
        COMMIT(stream->task->relay->ledger.held[stream_file_slot(stream)], true);
}

/* A shepherd of 0.1.0 stored the file itself. */
static void take_over_file(struct stream *stream)
{
    int stored = stream->task->relay->slots[stream_file_slot(stream)];
    stream->file = fd_store_socket_copy_content(stored);
    if (stream->file < 0 && errno == ENOTSOCK)
        stream->file = fcntl(stored, F_DUPFD_CLOEXEC, 0);
}

void relay_hold_all(struct relay *relay)
{
    for (uint32_t slot = 0; slot < relay->slot_count; slot++)
        if (relay->slots[slot] >= 0)
            relay->owner.store.hold(relay->owner.context, slot, relay->slots[slot]);
}

void slots_release_all(struct relay *relay)
{
    for (uint32_t slot = 0; slot < relay->slot_count; slot++)
        release(relay, slot);
}

int slots_create_ledger(struct relay *relay, struct err *err)
{
    ledger_close(&relay->ledger);
    int fd = ledger_create(&relay->ledger, relay->task_count, relay->slot_count, err);
    if (fd < 0)
        return -1;
    slots_keep(relay, SLOT_LEDGER, fd);

    int scratch[2];
    if (pipe2(scratch, O_NONBLOCK | O_CLOEXEC) < 0)
        return err_set(err, errno, "make a pipe");
    slots_keep(relay, SLOT_SCRATCH_OUT, scratch[0]);
    slots_keep(relay, SLOT_SCRATCH_IN, scratch[1]);
    return 0;
}

/* Returns the relay's end, which alone is non-blocking. */
static int make_pipe(struct task_io *task, int number, uid_t uid, struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_set(err, errno, "make a pipe");
    AUTO_CLOSE int ours = ends[number == STDIN_FILENO];
    task->child_fds[number] = ends[number != STDIN_FILENO];
    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0 || fchown(ours, uid, -1) < 0)
        return err_set(err, errno, "give a pipe to user %u", uid);
    return take_fd(&ours);
}

/* Returns the master. */
static int make_terminal(struct task_io *task, int number, uid_t uid, struct err *err)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int master = posix_openpt(flags | O_NONBLOCK);
    if (master < 0 || unlockpt(master) < 0)
        return err_set(err, errno, "open a terminal");
    int slave = task->child_fds[number] = ioctl(master, TIOCGPTPEER, flags);
    struct termios modes;
    if (slave < 0 || fchown(slave, uid, -1) < 0 || tcgetattr(slave, &modes) < 0)
        return err_set(err, errno, "give a terminal to user %u", uid);

    /* --unbuffered wants a terminal only so that libc flushes; the bytes must stay as they are. */
    if (!task->has_pty)
        modes.c_oflag &= ~OPOST;
    if (tcsetattr(slave, TCSANOW, &modes) < 0)
        return err_set(err, errno, "set a terminal's modes");
    return take_fd(&master);
}

static int share_terminal(struct task_io *task, struct err *err)
{
    int *fds = task->child_fds;
    fds[STDIN_FILENO] = fcntl(fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    fds[STDERR_FILENO] = fcntl(fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    if (fds[STDIN_FILENO] < 0 || fds[STDERR_FILENO] < 0)
        return err_set(err, errno, "duplicate the terminal");
    return 0;
}

int slots_create_channels(struct task_io *task, uid_t uid, struct err *err)
{
    struct relay *relay = task->relay;
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++) {
        const struct stream *stream = &task->streams[number - STDOUT_FILENO];
        if (stream->route == RELAY_NONE)
            continue;
        int fd = (stream->from_terminal ? make_terminal : make_pipe)(task, number, uid, err);
        if (fd < 0)
            return -1;
        slots_keep(relay, task_slot(task->index, number), fd);
    }
    if (task->has_pty)
        return share_terminal(task, err);
    if (!task->wants_stdin)
        return 0;

    task->stdin_fd = make_pipe(task, STDIN_FILENO, uid, err);
    if (task->stdin_fd < 0)
        return -1;
    int store_socket = fd_store_socket_create(task->stdin_fd);
    if (store_socket < 0)
        return err_set(err, errno, "keep a task's stdin");
    slots_keep(relay, task_slot(task->index, SLOT_STDIN_STORE_SOCKET), store_socket);
    return 0;
}

int slots_take_over(struct relay *relay, const struct relay_held *held, size_t count,
                    struct err *err)
{
    for (size_t i = 0; i < count; i++) {
        if (held[i].slot < relay->slot_count && relay->slots[held[i].slot] < 0)
            relay->slots[held[i].slot] = held[i].fd;
        else
            close(held[i].fd);
    }
    for (struct task_io *task = relay->tasks; task < tasks_end(relay); task++)
        for (size_t i = 0; i < COUNT_OF(task->streams); i++)
            take_over_file(&task->streams[i]);
    if (relay->slots[SLOT_LEDGER] < 0)
        return err_set(err, 0, "no process kept the step's stdio open");
    if (ledger_open(&relay->ledger, relay->slots[SLOT_LEDGER], relay->task_count, relay->slot_count,
                    err) < 0)
        return -1;
    for (uint32_t slot = 0; slot < relay->slot_count; slot++)
        if (relay->ledger.held[slot] && relay->slots[slot] < 0)
            return err_set(err, 0, "only a part of the step's stdio was kept open");
    if (!relay->ledger.head->connected)
        return err_set(err, 0, "the step's stdio was not connected to srun");
    return 0;
}
