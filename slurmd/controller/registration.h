/* Tells the controller what the node is, and which steps it has. */
#pragma once

#include "proto/acct.h"

void registration_send(void);

/* The controller's trackable resources; empty until the first registration. */
const struct tres_list *registration_tres(void);
