/*
 * How the shepherd and the daemon deal with a *host*: the process that runs SPANK plugins and PAM
 * modules. A step's host outlives the daemon, so all of this is a released format.
 */
#pragma once

#include "stepd/shared/spec.h"

#define HOST_PROGRAM "drover-host"

enum host_message_kind {
    /* From a host. Until HOST_READY or HOST_FAILED it speaks on CONTROL_FD, to whoever began it. */
    HOST_NOTICE = 1, /* text: a line for the step's stderr */
    HOST_FORKED,     /* task; value: its pid */
    HOST_READY,      /* value: for the daemon's own host, HOST_HAS_* */
    HOST_FAILED,     /* text: why */
    HOST_DONE,       /* with HOST_TASK_ENDED; task */
    /* From the daemon, on the host's socket. A repeat does nothing twice. */
    HOST_TASK_ENDED, /* task; value: its wait status, or NO_STATUS */
    HOST_STEP_ENDED, /* the host answers by ending */
};

enum {
    HOST_HAS_PROLOG = 1,
    HOST_HAS_EPILOG = 2,
};

struct host_message {
    uint32_t kind, task;
    int32_t value;
    char text[1012];
};

bool host_send(int socket, struct host_message message);
/* Returns 1; 0 if nothing has come; or -1 once the other side is gone. */
int host_receive(int socket, struct host_message *message);

/* The file that a step's host locks. It keeps this mapped, so that a crash leaves it true. */
struct host_state {
    int32_t pid;
    uint32_t has_finished;
    char plugin[56], call[24]; /* that it is in; else empty */
};

/* The caller frees these. */
char *host_state_path(const char *run_dir, struct step_id id);
char *host_socket_path(const char *run_dir, struct step_id id);
/* The step description as the plugins have changed it, for a step with task epilogs. */
char *host_spec_path(const char *run_dir, struct step_id id);

/* False if there never was a host, or the node has rebooted. */
bool host_read_state(const char *run_dir, struct step_id id, struct host_state *state);
/* " in task_exit of x.so", or nothing. The caller frees it. */
char *host_whereabouts(const struct host_state *state);

/* The arguments of a host that serves no step. `mode` is such as "--prolog". */
void host_add_arguments(struct strv *argv, const char *mode, const struct stack_spec *stack);
