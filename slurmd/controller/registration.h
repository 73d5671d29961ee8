/* Tells the controller what the node is, and which steps it has. */
#pragma once

#include <stdbool.h>

/* Gives the driver its registration. */
void registration_open(void);
/* One that the controller has not asked for. */
void registration_send(void);
/* Sends it again, unless the first is yet to come. */
void registration_renew(void);
/* Holds registrations back while the node's features are not known. */
void registration_hold(bool holds);
/* Calls `then` once the controller has had a registration that is made from now on. */
void registration_follow(void (*then)(void));
