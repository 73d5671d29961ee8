/* The diagnostic socket's commands. Each has a file of its own. */
#pragma once

#include "slurmd/diag/client.h"

/* The request lives only until the call returns. */
typedef void command(struct client *client, json_t *request);

/* Picks the one that the request names. */
command command_run;

command command_why, command_jobs, command_status, command_events, command_metrics;
