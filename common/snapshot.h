/* What a process is doing, from those files of /proc that a hung process cannot make hang. */
#pragma once

#include "common/base.h"

/* Journals hold this. */
struct process_snapshot {
    int32_t pid;
    uint32_t state; /* the letter that ps shows */
    uint64_t resident;
    char comm[16];
    char waits_in[40]; /* a function of the kernel's; empty if it runs, or that is not known */
};

/* Returns 0, or -1 if there is no such process. */
int process_snapshot(pid_t pid, struct process_snapshot *snapshot);
/* These two give 0 for none. */
uint64_t process_resident(pid_t pid);
pid_t process_newest_child(pid_t pid);
