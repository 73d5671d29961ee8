/* A node without a slurm.conf gets its files from the controller. See man/drover-slurmd.8. */
#pragma once

#include "proto/msg.h"
#include "slurmd/conf/conf.h"

/*
 * For the start, before any thread. Fills the cache and returns the path of the slurm.conf in it,
 * which the caller frees; or NULL. If no server answers, an earlier cache serves; without one, it
 * waits. `servers` is "host[:port],...", or NULL to ask DNS. `auth_info` may be NULL.
 */
char *configless_start(const char *servers, const char *auth_info, const struct node_choice *choice,
                       struct err *err);

/* Once the loop can run. A node that started from an earlier cache asks until it has new files. */
void configless_catch_up(void);

/* Takes over the message and reconfigures. A node with files of its own reads those. */
void configless_take(struct msg_config_files *files);
