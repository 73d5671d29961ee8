#include "slurmd/gpu/link.h"

#include "common/alloc.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>

/* A worker may call this, and so spawn.c will not do. Both ends must be of the same build. */
int gpu_link_open(enum gpu_method method, unsigned seconds, struct err *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return err_set(err, errno, "make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    AUTO_FREE char *deadline = xasprintf("%u", seconds);
    const char *argv[] = { "drover-slurmd", "--gpus", gpu_method_name(method), deadline, NULL };
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, theirs, GPU_LINK_FD);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    int error = posix_spawn(NULL, "/proc/self/exe", &files, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&files);
    return error ? err_set(err, error, "start the GPU process") : take_fd(&ours);
}

int gpu_link_receive(int link, struct gpu_message *message)
{
    ssize_t size = recv(link, message, sizeof *message, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (size <= 0)
        return -1;
    if (message->kind == GPU_READING)
        message->reading.user_count = MIN(message->reading.user_count, GPU_MAX_USERS);
    return 1;
}

void gpu_link_explain(char *text, size_t size, enum gpu_method method, double waited,
                      unsigned allowed)
{
    if (waited < allowed)
        snprintf(text, size, "the library of AutoDetect=%s crashed", gpu_method_name(method));
    else
        snprintf(text, size, "the library of AutoDetect=%s gave no answer within %u s",
                 gpu_method_name(method), allowed);
}
