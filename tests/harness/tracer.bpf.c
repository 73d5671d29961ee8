/*
 * Reports the end of every process that runs one of drover's programs, whoever its parent is, and
 * who sent it which signal. tracer.py loads this and reads `struct life`. It shares no code with
 * the witness, which it helps to test.
 */
#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum {
    SIGCHLD = 17,
    SIGNALS = 32,
    SI_TIMER = -2,
    SEND_SIG_NOINFO = 0, /* these two stand in for a pointer to the signal's details */
    SEND_SIG_PRIV = 1,
    TRACE_SIGNAL_IGNORED = 1,
    TRACE_SIGNAL_ALREADY_PENDING = 2,
    SIGNAL_GROUP_EXIT = 0x4,
};

/* libbpf finds each field's place at load time. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct {
    int counter;
} atomic_t;
struct ns_common {
    unsigned int inum;
};
struct net {
    struct ns_common ns;
};
struct nsproxy {
    struct net *net_ns;
};
struct kernfs_node {
    const char *name;
};
struct cgroup {
    struct kernfs_node *kn;
};
struct css_set {
    struct cgroup *dfl_cgrp;
};
struct upid {
    int nr;
};
struct pid {
    unsigned int level;
    struct upid numbers[1];
};
struct mm_struct {
    unsigned long arg_start, arg_end;
};
struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
};
struct task_struct {
    int tgid, exit_code;
    __u64 start_time;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct mm_struct *mm;
    struct nsproxy *nsproxy;
    struct css_set *cgroups;
};
#pragma clang attribute pop

struct signal_details { /* how siginfo_t starts */
    int number, error, code;
};

struct sender {
    int pid; /* -1 is the kernel, and 0 nobody */
    char name[16];
};

struct life {
    int pid, status;
    __u32 network;
    __u32 forks;       /* since the exec, but for a move to another cgroup */
    char command[192]; /* empty unless it runs a program of drover's */
    struct sender senders[SIGNALS];
};

struct identity {
    __u64 pid, start_time;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, struct identity);
    __type(value, struct life);
} lives SEC(".maps");

/* For each network namespace that is watched, the lives that have ended in it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_QUEUE);
            __uint(max_entries, 4096);
            __uint(value_size, sizeof(struct life));
        });
} queues SEC(".maps");

static const struct life blank;
char LICENSE[] SEC("license") = "GPL";

static __always_inline struct identity identity_of(struct task_struct *task)
{
    return (struct identity){ BPF_CORE_READ(task, tgid),
                              BPF_CORE_READ(task, group_leader, start_time) };
}

/* As the process itself sees it, for the tests may run in a container. */
static __always_inline int pid_of(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    struct upid *innermost =
        (void *)pid->numbers + BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(innermost, nr);
}

static __always_inline struct life *find(struct task_struct *task)
{
    struct identity identity = identity_of(task);
    return bpf_map_lookup_elem(&lives, &identity);
}

/* A signal can come before the fork or the exec is traced, so any of the three begins a life. */
static __always_inline struct life *find_or_begin(struct task_struct *task)
{
    struct identity identity = identity_of(task);
    __u32 network = BPF_CORE_READ(task, nsproxy, net_ns, ns.inum);
    void *queue = bpf_map_lookup_elem(&queues, &network);
    if (!queue || !BPF_CORE_READ(task, signal, live.counter))
        return NULL;
    bpf_map_update_elem(&lives, &identity, &blank, BPF_NOEXIST);
    struct life *life = bpf_map_lookup_elem(&lives, &identity);
    if (life)
        life->network = network;
    else /* the reader takes this for a loss */
        bpf_map_push_elem(queue, &blank, BPF_EXIST);
    return life;
}

static __always_inline int starts_with(const char *name, const char *prefix, int length)
{
    char text[16] = "";
    bpf_probe_read_kernel_str(text, sizeof text, name);
    for (int i = 0; i < length; i++)
        if (text[i] != prefix[i])
            return 0;
    return 1;
}
#define STARTS_WITH(name, prefix) starts_with(name, prefix, sizeof(prefix) - 1)

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    int is_drover = STARTS_WITH(task->comm, "drover");
    struct life *life = is_drover ? find_or_begin(task) : find(task);
    if (!life)
        return 0;
    life->forks = 0;
    __builtin_memset(life->command, 0, sizeof life->command);
    if (!is_drover)
        return 0;
    __u64 start = BPF_CORE_READ(task, mm, arg_start);
    __u64 size = BPF_CORE_READ(task, mm, arg_end) - start;
    if (size > sizeof life->command)
        size = sizeof life->command;
    if (bpf_probe_read_user(life->command, size, (void *)start) < 0)
        BPF_CORE_READ_STR_INTO(&life->command, task, comm);
    return 0;
}

static __always_inline int is_among_shepherds(struct task_struct *task)
{
    return STARTS_WITH(BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name), "shepherds");
}

/* On cgroup v2 a shepherd or a hook moves by forking, and the child carries on in its place. */
SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    struct life *old = find(parent);
    if (!old || !old->command[0] || BPF_CORE_READ(parent, tgid) == BPF_CORE_READ(child, tgid))
        return 0;
    struct life *new = find_or_begin(child);
    if (!new)
        return 0;
    new->forks = old->forks + (is_among_shepherds(parent) || !is_among_shepherds(child));
    __builtin_memcpy(new->command, old->command, sizeof new->command);
    return 0;
}

/* The kernel signals from whichever process it happens to interrupt. */
static __always_inline int is_from_kernel(struct signal_details *details)
{
    if ((__u64)details == SEND_SIG_NOINFO || (__u64)details == SEND_SIG_PRIV)
        return (__u64)details == SEND_SIG_PRIV;
    int code = 0;
    bpf_probe_read_kernel(&code, sizeof code, &details->code);
    return code > 0 || code == SI_TIMER;
}

SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, __u64 number, struct signal_details *details, struct task_struct *task,
             int group, int result)
{
    if (number == SIGCHLD || result == TRACE_SIGNAL_IGNORED ||
        result == TRACE_SIGNAL_ALREADY_PENDING)
        return 0;
    struct life *life = find_or_begin(task);
    __u64 index = number;
    asm volatile("" : "+r"(index)); /* so that the verifier sees the bound on what is used */
    if (!life || index >= SIGNALS)
        return 0;
    struct sender *sender = &life->senders[index];
    struct task_struct *current = (void *)bpf_get_current_task();
    sender->pid = is_from_kernel(details) ? -1 : pid_of(current);
    BPF_CORE_READ_STR_INTO(&sender->name, current, group_leader, comm);
    return 0;
}

/* This runs before anything can tell that the process is gone. */
SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct signal_struct *signal = BPF_CORE_READ(task, signal);
    struct identity identity = identity_of(task);
    struct life *life = bpf_map_lookup_elem(&lives, &identity);
    if (!life || BPF_CORE_READ(signal, live.counter))
        return 0;
    life->pid = pid_of(task);
    life->status = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT
                       ? BPF_CORE_READ(signal, group_exit_code)
                       : BPF_CORE_READ(task, exit_code);
    void *queue = bpf_map_lookup_elem(&queues, &life->network);
    if (queue && life->command[0] && life->status)
        bpf_map_push_elem(queue, life, BPF_EXIST);
    bpf_map_delete_elem(&lives, &identity);
    return 0;
}
