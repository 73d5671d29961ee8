/* Asking the daemon. A failure is explained on stderr, and ends the program with its exit code. */
#pragma once

#include "common/base.h"

#include <jansson.h>

/* A NULL `path` means the socket of the daemon that runs on this machine. */
FILE *connection_ask(const char *path, const json_t *request, bool wait_for_ever);

/* The next line of the answer, as a new reference. */
json_t *connection_read(FILE *connection);

__attribute__((noreturn)) void fail(int exit_code, const char *format, ...) PRINTF(2);
