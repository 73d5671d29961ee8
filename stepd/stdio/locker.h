/*
 * A locker is a socket with one descriptor waiting in its queue. Whoever holds the locker keeps
 * that descriptor open, and any holder can empty it for all. So a task's stdin stays open through
 * a crash, yet ends on time while the keeper is stopped.
 */
#pragma once

/* Both return a new descriptor, or -1. */
int locker_create(int content);
int locker_copy_content(int locker);

void locker_empty(int locker);
