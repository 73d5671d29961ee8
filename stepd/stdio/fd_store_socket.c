/* Parks a descriptor in a Unix socket's queue. */
#include "stepd/stdio/fd_store_socket.h"

#include "common/base.h"
#include "common/unix_socket.h"

#include <sys/socket.h>

int fd_store_socket_create(int content)
{
    AUTO_CLOSE int store_socket = -1;
    AUTO_CLOSE int sender = -1;
    if (unix_pair(SOCK_STREAM, &store_socket, &sender, &(struct err){ 0 }) < 0)
        return -1;
    return unix_send(sender, &(struct iovec){ "", 1 }, 1, content) < 0 ? -1
                                                                       : take_fd(&store_socket);
}

int fd_store_socket_copy_content(int store_socket)
{
    int content;
    unix_peek(store_socket, &(char){ 0 }, 1, &content);
    return content;
}

void fd_store_socket_empty(int store_socket)
{
    /* With no room to receive the descriptor, the kernel closes it. */
    char byte;
    recv(store_socket, &byte, 1, 0);
}
