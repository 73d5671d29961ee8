/* The site's programs that belong to no job's prolog or epilog. Nothing waits for them. */
#pragma once

#include "cgroup/step_id.h"

/* Calls `then`, which may be NULL, when the check is over; at once if the site has none. */
void programs_check_health(void (*then)(void));
void programs_reboot(const char *features);
void programs_report_unkillable(struct step_id id);
