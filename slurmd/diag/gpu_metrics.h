/* For `metrics --jobs`: each running step's use of each of its GPUs. */
#pragma once

#include "slurmd/diag/client.h"

void gpu_metrics_write(FILE *out, const struct client *client);
