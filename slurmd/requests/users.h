/* With LaunchParameters=disable_send_gids, the node finds a user's name and groups by itself. */
#pragma once

#include "slurmd/rpc/request.h"

/* Completes the request's credential if it needs that, and calls `handle`; or refuses it. */
void users_look_up(struct request *request, void (*handle)(struct request *request));
