/* Being a system daemon: one instance, the pid file, the background, limits and protection. */
#pragma once

#include "common/err.h"

/*
 * Goes into the background. The first process stays until service_ready, and exits with the
 * outcome, so that errors at start reach whoever typed the command.
 */
int service_detach(struct err *err);

/* Makes the run folder and locks it, and prepares the process. */
int service_claim(struct err *err);
/* Writes the pid file, tells whoever started the daemon, and feeds systemd's watchdog from now on.
 */
void service_ready(void);
void service_release(void);
