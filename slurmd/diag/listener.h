/* The diagnostic socket, and the link by which the CLI finds it. */
#pragma once

/* A node without it can still run jobs, so a failure is only logged. */
void listener_open(void);
void listener_close(void);
