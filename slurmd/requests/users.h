/* Looks up a user's name and groups where a credential lacks them: disable_send_gids, or tokens. */
#pragma once

#include "slurmd/rpc/request.h"

/* Completes the request's credential if it needs that, and calls `handle`; or refuses it. */
void users_look_up(struct request *request, void (*handle)(struct request *request));
