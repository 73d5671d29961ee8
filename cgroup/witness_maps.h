/* What the witness's maps hold: shared by the BPF program and by user space. */
#pragma once

#include <linux/types.h>

/* Names the folder of the pins. Any change that an older program would misread needs a new one. */
#define WITNESS_LAYOUT "layout1"

enum {
    MAX_STEPS = 4096,
    MAX_TASKS = 16384,
    MAX_OOM_CGROUPS = 1024,
    MAX_SENDERS = 1024,
    MAX_MAP_VICTIMS = 16,
};

/* The values of enum oom_cause. */
enum {
    LIMIT_UNKNOWN,
    LIMIT_OF_STEP,
    LIMIT_OF_JOB,
    LIMIT_OF_PARENT,
    LIMIT_OF_NODE
};

struct step_key {
    __u32 job, restart, step;
};

struct victim_entry {
    __u64 resident_pages;
    __u32 pid;
    __u32 cause;
    char comm[16];
    /* Charged to its cgroup and to the step's. The first means nothing while the second is 0. */
    __u32 task_pages, step_pages;
};

struct step_entry {
    __u64 cgroup; /* the inode number of its memory cgroup */
    __u64 n_victims;
    struct victim_entry victims[MAX_MAP_VICTIMS];
};

struct task_key {
    struct step_key step;
    __u32 task;
};

struct task_entry {
    __u64 start_time;
    __u64 max_rss_pages;
    __u32 pid;
    __u32 status;
    __u32 reached_exec;
    __u32 ended; /* written last */
};

/* Kept with each thread of a task. */
struct task_tag {
    struct task_key key;
    __u32 pid; /* a step that is launched again reuses the key */
};

/* A memory cgroup's running totals, as of the last kill in or beneath it. */
struct oom_counts {
    __u64 ooms, kills;
};

struct signal_key {
    struct task_tag task;
    __u32 signal;
};

/* The values of enum sender_kind. */
enum {
    SENT_BY_PROCESS = 1,
    SENT_BY_ITSELF,
    SENT_BY_KERNEL
};

struct sender_entry {
    __u32 kind, pid, uid;
    char comm[16];
};
