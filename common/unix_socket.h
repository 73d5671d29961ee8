/* Local sockets, and messages that carry a descriptor. All are non-blocking. */
#pragma once

#include "common/err.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Replaces whatever has the name. A path may be longer than a socket address. */
int unix_listen(const char *path, int type, mode_t mode, struct err *err);
int unix_connect(const char *path, int type, struct err *err);
int unix_pair(int type, int *ours, int *theirs, struct err *err);

/* A socket's file is known by the low 32 bits of its inode. 0, with errno, on failure. */
uint32_t unix_inode(const char *path);
/* False only if the kernel says that the name is gone, or is another file's. */
bool unix_has_name(uint32_t inode, const char *path);

/* As sendmsg and recvmsg. A descriptor of -1 is none. */
ssize_t unix_send(int socket, struct iovec *parts, size_t count, int fd);
ssize_t unix_receive(int socket, void *bytes, size_t size, int *fd);
/* Leaves the message in the queue. `*fd` is a copy. */
ssize_t unix_peek(int socket, void *bytes, size_t size, int *fd);
