/* Asking the daemon. A failure is explained on stderr, and ends the program with its exit code. */
#pragma once

#include "common/base.h"

#include <jansson.h>

/* A NULL `path` means the socket of the daemon that runs on this machine. */
FILE *connection_ask(const char *path, const json_t *request, bool wait_for_ever);

/* Whether this machine has a daemon's socket. */
bool connection_has_daemon(void);
/* `why`, of all the job's nodes. */
FILE *connection_ask_cluster(const char *job);
/* The path of drover-slurmd, which the caller frees. */
char *daemon_program(void);

/* The next line of the answer, as a new reference. */
json_t *connection_read(FILE *connection);

__attribute__((noreturn)) void fail(int exit_code, const char *format, ...) PRINTF(2);
