/* `metrics --jobs`: series for each running job that the client may see. */
#pragma once

#include "slurmd/diag/client.h"

void job_metrics_write(FILE *out, const struct client *client);
