/*
 * Counts what the node's processes do. calls.py marks those that run already. Their descendants
 * inherit the mark, and one that executes a program as a user is the job's from then on.
 */
#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* As in calls.py. */
enum party {
    NODE,
    JOB,
    PARTIES
};

enum event {
    SYSTEM_CALL,
    SWITCH,
    NEW_TASK,
    EVENTS
};

struct task_struct {
    struct task_struct *group_leader;
} __attribute__((preserve_access_index));

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} parties SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, (PARTIES * EVENTS));
    __type(key, __u32);
    __type(value, __u64);
} counts SEC(".maps");

char LICENSE[] SEC("license") = "GPL";

/* A thread that was there before the marks has none of its own. */
static __always_inline __u32 *party_of(struct task_struct *task)
{
    __u32 *party = bpf_task_storage_get(&parties, task, 0, 0);
    return party ? party : bpf_task_storage_get(&parties, task->group_leader, 0, 0);
}

static __always_inline __u32 *count(struct task_struct *task, enum event event)
{
    __u32 *party = party_of(task);
    if (party) {
        __u32 index = *party * EVENTS + event;
        __u64 *total = bpf_map_lookup_elem(&counts, &index);
        if (total)
            __sync_fetch_and_add(total, 1);
    }
    return party;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call)
{
    count(bpf_get_current_task_btf(), SYSTEM_CALL);
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, int is_preempted, struct task_struct *leaving)
{
    count(leaving, SWITCH);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    __u32 *party = count(parent, NEW_TASK);
    if (party)
        bpf_task_storage_get(&parties, child, party, BPF_LOCAL_STORAGE_GET_F_CREATE);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    __u32 *party = bpf_task_storage_get(&parties, task, 0, 0);
    if (party && (__u32)bpf_get_current_uid_gid() != 0)
        *party = JOB;
    return 0;
}
