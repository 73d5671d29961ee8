/* The daemon's side of a hook that works for a user. `hook` is what spawn_stepd returned. */
#pragma once

#include "common/err.h"
#include "proto/buf.h"

/*
 * A user as one argument of a hook, "UID:GID:GROUP,...:PIN". The hook works in the mount namespace
 * at `pin`, unless that is NULL. The caller frees it.
 */
char *hook_identity(uint32_t uid, uint32_t gid, const uint32_t *groups, size_t group_count,
                    const char *pin);

/* Sends `head`, with a memfd that holds `data`. */
int hook_pass(int hook, void *head, size_t head_size, struct bytes data, struct err *err);
/* Once `hook` is readable: how its work went. One that was killed fails with the code `if_killed`.
 */
int hook_read_answer(int hook, int if_killed, struct err *err);
