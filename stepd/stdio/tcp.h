/* Outgoing TCP connections, and the kernel's count of what has passed through one. */
#pragma once

#include "common/base.h"
#include "common/err.h"

#include <sys/socket.h>

bool tcp_has_port(const struct sockaddr_storage *address);

/* Returns a non-blocking socket. The first read or write reports a failure to connect. */
int tcp_connect(const struct sockaddr_storage *address, struct err *err);

struct tcp_totals {
    uint64_t written; /* rises by what write() accepts; it need not start at 0 */
    uint64_t read;    /* all that read() has returned */
};

/* Returns false if the connection is over. */
bool tcp_totals(int fd, struct tcp_totals *totals);

/* Whether the peer's kernel has acknowledged all that was written. */
bool tcp_delivered(int fd);
