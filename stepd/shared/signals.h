/* Sends a signal to those of a step's processes that stock's would reach. See man/drover-jobs.7. */
#pragma once

#include "stepd/shared/facts.h"

/* Not for SIGKILL, which is a stop. Logs why a process may have been missed, and returns -1. */
int signal_step(const struct facts *facts, int number);

/*
 * What to send for the signal to have its usual effect. The kernel would drop a terminal's stop
 * signal here, because no parent in the task's session could resume it.
 */
int signal_in_effect(pid_t pid, int number);
