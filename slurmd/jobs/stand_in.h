/*
 * The daemon's link to its stand-in: a process that has a second copy of each stream's descriptors,
 * and tells srun of its tasks while no daemon runs, or the daemon stands still. It starts with the
 * node's first stream.
 *
 * A released format, on a control channel. The bytes of each message are a step's id.
 *   CONTROL_HOLD     a descriptor; with none, it only names the step
 *   CONTROL_RELEASE  a slot, or the step if that is EVERY_SLOT; with no id, every step
 *   CONTROL_BEGIN    to the stand-in: its listening socket, and that socket's inode;
 *                    from it, to a new daemon: it has sent all, and has stopped acting
 *   CONTROL_PING     from it, with no id; the daemon answers with CONTROL_PONG
 *   CONTROL_RECORDS  from it, with one record after the id: what it has told srun
 */
#pragma once

#include "slurmd/jobs/fd_store.h"

#define EVERY_SLOT UINT32_MAX

/* Each does nothing when it is repeated. */
void stand_in_add_step(struct fd_store *store);
void stand_in_drop_step(struct fd_store *store);
/* A shepherd's CONTROL_HOLD or CONTROL_RELEASE. */
void stand_in_pass_on(struct fd_store *store, const struct control_message *message);

/* At the start, before any journal is read: the last stand-in stops, and sends its streams. */
void stand_in_relieve(void);
/* Once the steps are back, and before any shepherd is called: they get those, and it may go. */
void stand_in_dismiss(void);
/* Where a new daemon looks for the stand-in. The caller frees it. */
char *stand_in_socket_path(void);
