/*
 * The witness: a pinned BPF program that records exit statuses and OOM victims while no drover
 * process lives. It is optional. Without it, calls that add do nothing and look-ups find nothing.
 */
#pragma once

#include "cgroup/step_id.h"
#include "common/err.h"

#include <sys/types.h>

/* The halves load apart, so that a kernel which refuses one still runs the other. */
enum witness_half {
    WITNESS_EXITS,
    WITNESS_VICTIMS,
    WITNESS_HALVES
};

/* For the daemon: takes over or makes the node's pinned maps, and attaches this release's code. */
int witness_load(const char *node, enum witness_half half, struct err *err);
/* Finds out whether witness_load would work, and leaves nothing in the kernel. */
int witness_try(enum witness_half half, struct err *err);
/* For the daemon: removes the node's pins if no step is registered. */
void witness_unload(const char *node);
/* For a shepherd: opens what the daemon pinned. Needs no libbpf. */
int witness_open(const char *node, struct err *err);
/* Whether the maps are open, and whether a half is attached to them. */
bool witness_present(void);
bool witness_has(enum witness_half half);
bool witness_is_whole(void);

struct witness_words {
    const char *name; /* as in "the half for ..." */
    const char *loss; /* which promise is weaker without it */
};
struct witness_words witness_words(enum witness_half half);

/* Starts to record the OOM victims of a step whose cgroup exists. May be repeated. */
int witness_add_step(struct step_id id, struct err *err);
/* Reserves the task's entry and tags the process. An older thread that execs sheds the tag. */
int witness_add_task(struct step_id id, uint32_t task, pid_t pid, uint64_t start_time, int pidfd,
                     struct err *err);
/* Drops all that is held about a step, whether or not its cgroup still exists. */
void witness_forget(struct step_id id);
/* Every registered step; the caller frees the array. */
ssize_t witness_list(struct step_id **ids, struct err *err);

struct witness_task {
    pid_t pid; /* as given to witness_add_task */
    uint64_t start_time;
    bool ended; /* what follows is valid only then */
    bool reached_exec;
    int status;       /* as from waitpid */
    uint64_t max_rss; /* bytes, of the task and the children it waited for */
};

/*
 * Tasks are numbered from 0 without gaps. An end is recorded before the pidfd becomes readable.
 * Returns 1; 0 if the witness does not know the task; or -1 with errno.
 */
int witness_task(struct step_id id, uint32_t task, struct witness_task *seen);

enum sender_kind {
    SENDER_PROCESS = 1,
    SENDER_ITSELF,
    SENDER_KERNEL,
};

/* Journals hold this. */
struct sender {
    uint32_t kind; /* 0 if it is not known */
    uint32_t pid, uid;
    char comm[16];
    uint32_t unused;
};

/* Who last sent the task that signal. */
struct sender witness_sender(struct step_id id, uint32_t task, pid_t pid, int signal);

/* Whose limit was hit. The values are stored in journals. */
enum oom_cause {
    OOM_CAUSE_UNKNOWN,
    OOM_CAUSE_STEP,
    OOM_CAUSE_JOB,
    OOM_CAUSE_PARENT, /* a cgroup above the job's */
    OOM_CAUSE_NODE,
};

enum {
    WITNESS_MAX_VICTIMS = 16, /* per step; later ones show only in the cgroup's counter */
};

struct witness_victim {
    pid_t pid;
    uint64_t task_memory, step_memory; /* bytes in its cgroup and its step's at the kill; or 0 */
    char comm[16];
    uint64_t resident; /* bytes */
    enum oom_cause cause;
};

/* The step's victims, in the order of their deaths. Returns how many. */
size_t witness_victims(struct step_id id, struct witness_victim victims[WITNESS_MAX_VICTIMS]);
