/* The name of a step in one run of a job, shared by cgroups, witness keys and journals. */
#pragma once

#include "common/text.h"

#define STEP_INTERACTIVE UINT32_C(0xfffffffa)
#define STEP_BATCH UINT32_C(0xfffffffb)
#define STEP_EXTERN UINT32_C(0xfffffffc)

struct step_id {
    uint32_t job;
    uint32_t restart; /* a requeue reuses the job id */
    uint32_t step;
};

/* "batch", "extern", "interactive" or the number */
struct phrase step_label(uint32_t step);
bool step_label_parse(const char *label, uint32_t *step);

/* "42_0.batch", for file names */
struct phrase step_id_name(struct step_id id);
bool step_id_parse(const char *name, struct step_id *id);

/* "job 42" or "step 42.0", for people */
struct phrase step_id_title(struct step_id id);
