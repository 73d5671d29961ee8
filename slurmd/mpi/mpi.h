/*
 * The MPI server of a step: a process of the user's that lives apart from the shepherd.
 *
 * If mpi_start sets spec->pmi_socket, each task, still as root, connects a blocking SOCK_STREAM
 * socket to that path and writes its local index as a host-order uint32_t. The server answers with
 * a host-order uint32_t length, at most 64 KiB, and that many bytes of NAME=value
 * entries, each ended by a NUL. The task adds them to its environment. If one is "PMI_FD=", it
 * keeps the socket across exec and puts its number there; otherwise it closes it. An MPI_FAILURE
 * entry, a refusal or an early end of file fails the task's launch.
 */
#pragma once

#include "cgroup/step_id.h"
#include "proto/msg_step.h"
#include "stepd/shared/spec.h"

/* NULL, or the plugin that the step asks for and this node lacks, as "mpi/cray_shasta". */
const char *mpi_refusal(const struct msg_task_launch *launch);

/*
 * Starts the server, if the step asks for one, and adds to the environments in `spec`. It reads the
 * user from spec->accepted and spec->groups. `node_rank` indexes launch->tasks.
 */
int mpi_start(const struct msg_task_launch *launch, struct step_id id, uint32_t node_rank,
              const union address *srun, struct step_spec *spec, struct err *err);

struct step;
/* If the server has failed the launch here, ends the step everywhere, or other ranks would wait. */
void mpi_advance(const struct step *step);

/* Ends the server and removes its files. Harmless, and cheap, for a step that has none. */
void mpi_stop(struct step_id id);

/* Once the steps are recovered: serves the servers of an earlier daemon, or ends them. */
void mpi_recover(void);

/* Whether forwarded data with this path is meant for an MPI server. Such a socket is no file. */
bool mpi_is_mailbox(const char *path);
/* Connects to that server, if `sender` may, and names its user. EAGAIN if it is not there (yet). */
int mpi_open_mailbox(const char *path, uid_t sender, uid_t *owner, struct err *err);
