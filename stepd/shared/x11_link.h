/*
 * Between the daemon and the hook that forwards X11. They share a folder. The daemon first sends
 * the display's two sockets, and the hook answers once the cookie is in place. For each X client,
 * the hook then connects to X11_SIGNER, and reads there the message that srun or salloc is to get.
 */
#pragma once

#define X11_LOCK "lock"
#define X11_SIGNER "signer"

enum {
    X11_PORT_OF_DISPLAY_0 = 6000,
    X11_FIRST_SOCKET_FD = 4, /* in the hook, where a later daemon finds the two */
};
