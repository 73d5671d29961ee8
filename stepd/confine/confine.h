/* What a shepherd gives up once it has nothing more to start (docs/maintainer/security.md). */
#pragma once

#include "common/err.h"

/* `title` names the step in the log, should a forbidden system call end the process. */
int confine(const char *title, struct err *err);
