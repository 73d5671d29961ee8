/* The few kernel types that the witness reads. libbpf finds each field's place at load time. */
#pragma once

#include <linux/types.h>

/* Macros, which BTF does not carry. */
#define SIGKILL 9
#define SIGCHLD 17
#define SIGURG 23
#define SEND_SIG_PRIV 1
#define SI_TIMER (-2)
#define SI_SIGIO (-5)
#define TRACE_SIGNAL_IGNORED 1
#define SIGNAL_GROUP_EXIT 0x4
#define PF_FORKNOEXEC 0x40

enum cgroup_subsys_id {
    memory_cgrp_id
};
enum memcg_memory_event {
    MEMCG_OOM,
    MEMCG_OOM_KILL
};

/* Indexes of rss_stat, whose enum has no name. */
enum {
    MM_FILEPAGES = 0,
    MM_ANONPAGES = 1,
    MM_SHMEMPAGES = 3
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    __s64 counter;
} atomic_long_t;

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
    struct cgroup_subsys_state *subsys[1];
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct page_counter {
    atomic_long_t usage;
    unsigned long max;
};

/* Its first member is its cgroup_subsys_state. */
struct mem_cgroup {
    struct page_counter memory;
    struct page_counter memsw; /* on v2, swap alone */
    atomic_long_t memory_events_local[1];
};

struct percpu_counter {
    __s64 count;
};

struct mm_struct {
    struct percpu_counter rss_stat[1];
};

/* Before Linux 6.2 */
struct mm_rss_stat {
    atomic_long_t count[1];
};

struct mm_struct___old {
    struct mm_rss_stat rss_stat;
};

struct kernel_siginfo {
    int si_code;
};

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    unsigned long maxrss, cmaxrss;
};

struct task_struct {
    unsigned int flags;
    int exit_code;
    int tgid;
    char comm[16];
    struct task_struct *group_leader;
    struct signal_struct *signal;
    struct mm_struct *mm;
    struct css_set *cgroups;
};

#pragma clang attribute pop
