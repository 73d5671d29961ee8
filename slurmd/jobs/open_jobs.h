/*
 * The jobs that have had a step of srun's here, and have not been terminated. One whose termination
 * came while no daemon ran would stay COMPLETING, and block the node, for a minute or so.
 */
#pragma once

#include <stdint.h>

void open_jobs_add(uint32_t job);
void open_jobs_remove(uint32_t job);
/* At the start: has the controller repeat each termination that was missed. */
void open_jobs_check(void);
