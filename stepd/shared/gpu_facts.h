/* How the records about GPUs fold. Each returns whether it was news. */
#pragma once

#include "stepd/shared/facts.h"

bool facts_add_gpu_held(struct facts *facts, const struct record *record);
bool facts_add_gpu_use(struct facts *facts, const struct record *record);
bool facts_add_task_gpu(struct facts *facts, const struct record *record);
bool facts_add_gpu_error(struct facts *facts, const struct record *record);

bool task_gpu_raise(struct task_gpu *known, const struct task_gpu *other);
