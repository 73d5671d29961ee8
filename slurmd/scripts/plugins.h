/* The SPANK plugins outside steps: the daemon's own host, and those of prologs and epilogs. */
#pragma once

#include "stepd/shared/host_link.h"

/* Waits until they are initialised. All of these do nothing on a node without plugins. */
int plugins_start(struct err *err);
/* After a reload. A failure drains the node. */
void plugins_renew(void);
void plugins_stop(void);

/* Takes HOST_HAS_PROLOG or HOST_HAS_EPILOG. True also while that is not known. */
bool plugins_have(int call);
void plugins_add_command(struct step_spec *spec, int call);
void plugins_describe(struct stack_spec *stack);
