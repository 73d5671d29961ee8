/* The site's programs that belong to no job's prolog or epilog. Nothing waits for them. */
#pragma once

#include "cgroup/step_id.h"

/* Calls `then` when the check is over; at once if the site has none. */
void programs_check_health_first(void (*then)(void));
bool programs_await_first_health_check(void);
/* `opinion` is the controller's on whether the node is healthy: "yes", "no" or NULL. */
void programs_check_health(const char *opinion);
void programs_reboot(const char *features);
void programs_report_unkillable(struct step_id id);
