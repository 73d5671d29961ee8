/* Naming processes safely. A pid means something only with its start time and the boot id. */
#pragma once

#include "common/base.h"
#include "common/err.h"

enum {
    BOOT_ID_SIZE = 40
};

int read_boot_id(char id[BOOT_ID_SIZE], struct err *err);

/* Returns 0, or -1 if there is no such process. */
int process_start_time(pid_t pid, uint64_t *start_time);

/* A pidfd for exactly that process, or -1; ESRCH if it is gone. */
int process_open(pid_t pid, uint64_t start_time);
/* A pidfd for whichever process has the pid. */
int process_open_pid(pid_t pid);
/* Locks the file for as long as this process lives and closes no descriptor of it. */
int process_lock_file(const char *path, struct err *err);
/* A pidfd for the process that has so locked the file, or -1. */
int process_open_lock_holder(const char *path);
int process_signal(int pidfd, int signal);

struct child_end {
    pid_t pid;
    uint64_t start_time;
    int status; /* as from waitpid */
    bool reached_exec;
    uint64_t max_rss; /* bytes */
};

/* Looks at a child that has ended and leaves it unreaped, so that a crash now loses nothing. */
bool child_peek(struct child_end *end);
void child_reap(pid_t pid);

/* For a child on its way to exec: no signal is left ignored or blocked. */
void reset_signals(void);
