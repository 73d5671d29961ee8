/*
 * What the daemon and a step's MPI server share: a folder that only they can reach. A server
 * outlives the daemon that started it, so this is a released format. See docs/maintainer/mpi.md.
 */
#pragma once

#include "common/err.h"
#include "common/strv.h"

/* NAME=value entries about the step. The server locks it, which tells the daemon its pid. */
#define MPI_PLAN "plan"
/* The server's sockets. It gets them from the daemon, listening, in this order. */
#define MPI_TASKS "tasks" /* see slurmd/mpi/mpi.h */
#define MPI_INBOX "inbox" /* each connection brings a uid, a length and one message */
/* In a task's greeting: why the server cannot serve it. */
#define MPI_FAILURE "MPI_FAILURE="
/* The daemon's socket. Each connection takes a length and a request, and gives an int32_t code. */
#define MPI_RELAY "relay"

enum mpi_request_kind {
    MPI_REQUEST_SEND = 1, /* what follows goes to the step's server on `node` */
    MPI_REQUEST_TELL,     /* what follows is a line for the step's stderr */
    MPI_REQUEST_KILL,     /* the whole step, on all its nodes */
    MPI_REQUEST_ABORT,    /* the same, at a rank's own request */
};

struct mpi_request {
    uint32_t kind;
    char node[256];
};

int mpi_plan_write(const char *folder, const struct strv *plan, struct err *err);
int mpi_plan_read(const char *folder, struct strv *plan, struct err *err);
/* `fallback` if the entry is absent or no number. */
uint32_t mpi_plan_number(const struct strv *plan, const char *name, uint32_t fallback);
