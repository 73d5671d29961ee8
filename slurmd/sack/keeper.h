/*
 * Under auth/slurm, a process of its own serves the sack socket, so that commands in jobs work
 * while the daemon is away. The daemon only keeps the socket open, and a server at it.
 */
#pragma once

/* At the start and after each reload: a new server takes over, with the new keys; or none does. */
void sack_renew(void);
