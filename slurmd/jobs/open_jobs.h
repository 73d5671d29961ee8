/*
 * The jobs that have had a step of srun's here, and have not been terminated. One whose termination
 * came while no daemon ran would stay COMPLETING, and block the node, for a minute or so.
 */
#pragma once

#include <stdint.h>

void open_jobs_add(uint32_t job);
void open_jobs_remove(uint32_t job);
/* Has the controller repeat a termination that was missed, or clears up after a job it forgot. */
void open_jobs_check(uint32_t job);
/* At the start of the daemon, and of the controller. */
void open_jobs_check_all(void);
