/* Naming processes safely. A pid means something only with its start time and the boot id. */
#pragma once

#include "common/base.h"
#include "common/err.h"

enum {
    BOOT_ID_SIZE = 40
};

int read_boot_id(char id[BOOT_ID_SIZE], struct err *err);

/* For qsort and bsearch. */
int compare_pids(const void *a, const void *b);

/* Those without `err` fail with -1 and errno, which is ESRCH only if there is no such process. */
int process_start_time(pid_t pid, uint64_t *start_time);

struct lineage {
    pid_t parent, group;
    uint64_t start_time;
};

int process_lineage(pid_t pid, struct lineage *lineage);

/* Bytes through any descriptor, also by the children that it has reaped. */
struct traffic {
    uint64_t read, written;
};
int process_traffic(pid_t pid, struct traffic *traffic);
int process_address_space(pid_t pid, uint64_t *bytes);

/* A pidfd for exactly that process. */
int process_open(pid_t pid, uint64_t start_time);
/* A pidfd for whichever process has the pid. */
int process_open_pid(pid_t pid);
int process_signal(int pidfd, int signal);
/* Whether it is known neither to block, ignore, catch nor wait for the signal. */
bool process_takes_default_action(pid_t pid, int signal);
/* Waits for its end, for ever if `seconds` is 0. ETIMEDOUT if it lives on. */
int process_await(pid_t pid, uint32_t seconds);

/* Locks the file for as long as this process lives and closes no descriptor of it. */
int process_lock_file(const char *path, struct err *err);
/* A pidfd for the process that has so locked the file. */
int process_open_lock_holder(const char *path);
/* Logs a failure. */
void process_kill_lock_holder(const char *path);

struct child_end {
    pid_t pid;
    uint64_t start_time; /* 0 if it could not be read */
    int status;          /* as from waitpid */
    bool reached_exec;
    uint64_t max_rss; /* bytes */
    bool has_traffic;
    struct traffic traffic;
};

/* Looks at a child that has ended and leaves it unreaped, so that a crash now loses nothing. */
bool child_peek(struct child_end *end);
void child_reap(pid_t pid);
/* Does nothing to a process that lives, or is no child. */
void child_reap_by_pidfd(int pidfd);
/* Whether an unreaped child has been sent SIGKILL, even if it has yet to act on it. */
bool child_was_killed(pid_t pid);
/* It has ended, and its parent hears of that only when its debugger lets go. */
bool process_is_held_by_debugger(pid_t pid);

/* For a child on its way to exec: no signal is left ignored or blocked. */
void reset_signals(void);
