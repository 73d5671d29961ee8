/* Tells the controller what the node is, and which steps it has. */
#pragma once

#include "proto/acct.h"

void registration_send(void);
/* The controller answers a job that it is ending with a new termination. */
void registration_send_naming(struct slurm_step id);

/* Sends it again, unless the first is yet to come. */
void registration_renew(void);

/* The controller's trackable resources; empty until the first registration. */
const struct tres_list *registration_tres(void);
