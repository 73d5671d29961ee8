/* `why`, for the socket and for Slurm's port. */
#pragma once

#include "slurmd/diag/json.h"

/* The answer, or a refusal with "error" and "code". It lives until this returns. */
typedef void why_done(void *context, json_t *reply);

/* Calls `done` once, at once or later. `job` is as it was typed, or NULL. */
void why_ask(const char *job, uid_t asker, why_done *done, void *context);
