/* Named local sockets, and messages that carry a descriptor. All are non-blocking. */
#pragma once

#include "common/err.h"

#include <sys/types.h>
#include <sys/uio.h>

/* Replaces whatever has the name. A path may be longer than a socket address. */
int unix_listen(const char *path, int type, mode_t mode, struct err *err);
int unix_connect(const char *path, int type, struct err *err);

/* As sendmsg and recvmsg. A descriptor of -1 is none. */
ssize_t unix_send(int socket, struct iovec *parts, size_t count, int fd);
ssize_t unix_receive(int socket, void *bytes, size_t size, int *fd);
