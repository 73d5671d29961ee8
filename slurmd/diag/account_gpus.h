/* The part of a step's account, and of a job's, that is about GPUs and energy. Pure. */
#pragma once

#include "slurmd/diag/json.h"
#include "stepd/shared/facts.h"

json_t *account_of_gpu(const struct gpu_facts *gpu);
/* "gpus", "gpu_errors" and "energy_joules". */
void account_add_gpus(json_t *account, const struct facts *facts);
/* What to do about the GPU's errors, for a step that went wrong; or NULL. */
const char *gpu_errors_advice(const struct facts *facts);

/* "gpu_peak_bytes", "gpu_memory_bytes", "gpu_count" and "idle_gpus", from a run's accounts. */
void job_add_gpus(json_t *reply, const json_t *run, bool has_all_steps);
