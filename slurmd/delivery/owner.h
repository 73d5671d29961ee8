/* The daemon as the driver's owner: its clock, its timer, and the node's part of each action. */
#pragma once

/* Before there is any job. */
void owner_open(void);
