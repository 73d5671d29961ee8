/* Keeps old journals within JournalMaxAge and JournalMaxSize, off the loop. */
#pragma once

/* Prunes now, and from then on every so often. */
void history_start(void);
/* A journal was added. */
void history_grew(void);
