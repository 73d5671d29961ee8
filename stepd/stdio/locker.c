/* Parks a descriptor in a Unix socket's queue. */
#include "stepd/stdio/locker.h"

#include "common/base.h"

#include <string.h>
#include <sys/socket.h>

struct parcel {
    char byte;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr message_for(struct parcel *parcel)
{
    *parcel = (struct parcel){ .data = { &parcel->byte, 1 } };
    return (struct msghdr){ .msg_iov = &parcel->data,
                            .msg_iovlen = 1,
                            .msg_control = parcel->control,
                            .msg_controllen = sizeof(parcel->control) };
}

int locker_create(int content)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int locker = ends[0];
    AUTO_CLOSE int sender = ends[1];

    struct parcel parcel;
    struct msghdr message = message_for(&parcel);
    struct cmsghdr *rights = (struct cmsghdr *)parcel.control;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &content, sizeof(int));
    return sendmsg(sender, &message, 0) < 0 ? -1 : take_fd(&locker);
}

int locker_copy_content(int locker)
{
    struct parcel parcel;
    struct msghdr message = message_for(&parcel);
    int content = -1;
    if (recvmsg(locker, &message, MSG_PEEK | MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&message))
        memcpy(&content, CMSG_DATA((struct cmsghdr *)parcel.control), sizeof(int));
    return content;
}

void locker_empty(int locker)
{
    /* With no room to receive the descriptor, the kernel closes it. */
    char byte;
    recv(locker, &byte, 1, 0);
}
