/* The record of a task's end: from its parent, from the witness, or as lost. */
#pragma once

#include "stepd/shared/facts.h"

struct record task_end_from_child(const struct facts *facts, uint32_t task,
                                  const struct child_end *end, enum status_source source);
/* Returns 1; 0 if the witness did not see that very process end; or -1 with errno. */
int task_end_from_witness(const struct facts *facts, uint32_t task, struct record *record);
struct record task_end_lost(const struct facts *facts, uint32_t task);
