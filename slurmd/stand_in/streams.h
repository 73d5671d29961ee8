/* The steps whose streams the stand-in holds, and what it does for them in the daemon's place. */
#pragma once

#include "stepd/shared/control.h"

void streams_take_message(struct control_message *message);
void streams_hand_over(struct channel *daemon);
bool streams_are_empty(void);

/* Listens to the shepherds, and tells each srun what is due. Call it again every so often. */
void streams_act(void);
/* The same for a daemon that stands still. That keeps its shepherds, so this reads journals. */
void streams_act_beside(struct channel *daemon);
void streams_leave_to_daemon(void);
/* While it acts: fails each step that has neither a task nor a shepherd. */
void streams_fail_launches(void);
/* Begins nothing more. Returns true once no message is under way, and no shepherd listened to. */
bool streams_stop_acting(void);
