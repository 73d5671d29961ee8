/* Slurm's port. Keeps connections that have not yet sent a whole frame within bounds. */
#pragma once

#include "common/base.h"
#include "common/err.h"

int server_listen(struct err *err);
/* A socket with the node's address and port. Until it listens, it hinders no daemon. */
int server_bind(struct err *err);

/* How many descriptors such connections may take. */
size_t server_connection_limit(void);
