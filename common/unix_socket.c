#include "common/unix_socket.h"

#include "common/alloc.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* A long path goes through a descriptor of its folder, which `folder` keeps open meanwhile. */
static int fill_address(struct sockaddr_un *address, const char *path, int *folder)
{
    size_t room = sizeof address->sun_path;
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if ((size_t)snprintf(address->sun_path, room, "%s", path) < room)
        return 0;
    AUTO_FREE char *head = xstrdup(path);
    AUTO_FREE char *tail = xstrdup(path);
    if ((*folder = open(dirname(head), O_PATH | O_CLOEXEC)) < 0)
        return -1;
    int length = snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", *folder, basename(tail));
    errno = ENAMETOOLONG;
    return (size_t)length < room ? 0 : -1;
}

int unix_listen(const char *path, int type, mode_t mode, struct err *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int folder = -1;
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    unlink(path);
    if (fd < 0 || fill_address(&address, path, &folder) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || chmod(path, mode) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return err_set(err, errno, "listen on %s", path);
    return take_fd(&fd);
}

int unix_connect(const char *path, int type, struct err *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int folder = -1;
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || fill_address(&address, path, &folder) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return err_set(err, errno, "connect to %s", path);
    return take_fd(&fd);
}

int unix_pair(int type, int *ours, int *theirs, struct err *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return err_set(err, errno, "make a socket pair");
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

uint32_t unix_inode(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

bool unix_has_name(uint32_t inode, const char *path)
{
    uint32_t found = unix_inode(path);
    return found ? found == inode : errno != ENOENT && errno != ENOTDIR;
}

union one_descriptor {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

ssize_t unix_send(int socket, struct iovec *parts, size_t count, int fd)
{
    union one_descriptor control = { .room = { 0 } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = count };
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

static ssize_t receive(int socket, void *bytes, size_t size, int flags, int *fd)
{
    union one_descriptor control;
    struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof *fd) };
    ssize_t got = recvmsg(socket, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    *fd = -1;
    if (got >= 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return got;
}

ssize_t unix_receive(int socket, void *bytes, size_t size, int *fd)
{
    return receive(socket, bytes, size, 0, fd);
}

ssize_t unix_peek(int socket, void *bytes, size_t size, int *fd)
{
    return receive(socket, bytes, size, MSG_PEEK, fd);
}
