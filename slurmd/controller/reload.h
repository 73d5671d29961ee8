/* Puts a changed configuration in force, and registers again with the controller. */
#pragma once

/* Reads the files again, off the loop. If they are broken, the old settings stay. */
void node_reload(void);

/* Called once the new settings are in force. main() sets it. */
extern void (*reload_watcher)(void);
