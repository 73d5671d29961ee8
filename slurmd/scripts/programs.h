/* The site's programs that belong to no job's prolog or epilog. Nothing waits for them. */
#pragma once

#include "proto/msg_node.h"
#include "slurmd/scripts/script.h"

#define SYSTEM_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Describes and starts one, with the variables that they all get. */
void programs_run(struct script *script, const char *name, struct step_spec *spec,
                  enum script_mode mode, uint32_t seconds);

/* Calls `then` when the check is over; at once if the site has none. */
void programs_check_health_first(void (*then)(void));
bool programs_await_first_health_check(void);
/* `opinion` is the controller's on whether the node is healthy: "yes", "no" or NULL. */
void programs_check_health(const char *opinion);
/* `action` names a PowerAction, or is NULL for RebootProgram. Calls `then` if the program ends. */
void programs_reboot(const char *action, const char *features, void (*then)(void));
int programs_run_power_action(const struct msg_power_action *order, struct err *err);
void programs_report_unkillable(struct step_id id);
