/* Takes the node out of service, for a fault that every next job would meet too. */
#pragma once

void drain_node(const char *reason);
