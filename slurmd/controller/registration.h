/* Tells the controller what the node is, and which steps it has. */
#pragma once

#include "proto/types.h"

void registration_send(void);
/* In answer to the controller's call. */
void registration_send_as_asked(void);
/* The controller answers a job that it is ending with a new termination. */
void registration_send_naming(struct slurm_step id);

/* Sends it again, unless the first is yet to come. */
void registration_renew(void);
