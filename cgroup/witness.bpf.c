/*
 * The witness's kernel side. During an upgrade the old and the new programs both see an event, so
 * each must leave the maps the same when it runs twice.
 */
#include "cgroup/witness_kernel.h"
#include "cgroup/witness_maps.h"

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#ifndef barrier_var /* before libbpf 0.8 */
#define barrier() __asm__ volatile("" ::: "memory")
#define barrier_var(value) __asm__ volatile("" : "+r"(value))
#endif

char LICENSE[] SEC("license") = "GPL";

#define MAP(name, kind, key_type, value_type, most, flags)                                         \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
        __uint(max_entries, most);                                                                 \
        __uint(map_flags, flags);                                                                  \
    } name SEC(".maps")

/* User space adds and removes the entries of these four. */
MAP(steps, BPF_MAP_TYPE_HASH, struct step_key, struct step_entry, MAX_STEPS, BPF_F_NO_PREALLOC);
MAP(cgroups, BPF_MAP_TYPE_HASH, __u64, struct step_key, MAX_STEPS, BPF_F_NO_PREALLOC);
MAP(tasks, BPF_MAP_TYPE_HASH, struct task_key, struct task_entry, MAX_TASKS, BPF_F_NO_PREALLOC);
MAP(tags, BPF_MAP_TYPE_TASK_STORAGE, int, struct task_tag, 0, BPF_F_NO_PREALLOC);
/* Allocated beforehand, since it grows just when memory is short. An entry goes with its cgroup. */
MAP(counts, BPF_MAP_TYPE_HASH, __u64, struct oom_counts, MAX_OOM_CGROUPS, 0);
/* Signals are sent where nothing may be allocated. The oldest entry makes room. */
MAP(senders, BPF_MAP_TYPE_LRU_HASH, struct signal_key, struct sender_entry, MAX_SENDERS, 0);

enum {
    MAX_LEVELS = 32,
    /* A charge that ends in a kill is 8 pages at most; the rest allows for per-CPU caches. */
    NEARLY_FULL_PAGES = 128,
};

/* A thread that calls exec takes the leader's place, so every thread carries the tag. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(drover_fork, struct task_struct *parent, struct task_struct *child)
{
    if (parent->tgid != child->tgid)
        return 0;
    struct task_tag *tag = bpf_task_storage_get(&tags, parent, NULL, 0);
    if (tag) {
        struct task_tag copy = *tag;
        bpf_task_storage_get(&tags, child, &copy, BPF_LOCAL_STORAGE_GET_F_CREATE);
    }
    return 0;
}

/* Several threads may find that none is live. The very last has the peak RSS, so each writes. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(drover_exit, struct task_struct *thread)
{
    struct signal_struct *process = thread->signal;
    if (process->live.counter != 0)
        return 0;
    struct task_struct *leader = thread->group_leader;
    struct task_tag *tag = bpf_task_storage_get(&tags, leader, NULL, 0);
    if (!tag)
        return 0;
    struct task_key key = tag->key;
    struct task_entry *task = bpf_map_lookup_elem(&tasks, &key);
    if (!task || task->pid != tag->pid)
        return 0;

    __u64 own = process->maxrss, children = process->cmaxrss;
    __u64 peak = own > children ? own : children;
    if (peak > task->max_rss_pages)
        task->max_rss_pages = peak;
    int group_status = process->group_exit_code, leader_status = leader->exit_code;
    barrier_var(group_status); /* keeps the two loads apart, as the verifier demands */
    task->status = process->flags & SIGNAL_GROUP_EXIT ? group_status : leader_status;
    task->reached_exec = !(leader->flags & PF_FORKNOEXEC);
    barrier();
    task->ended = true;
    return 0;
}

/* An element of a kernel array of 8-byte values, whose length and order vary between kernels. */
static __u64 element(const void *array, __u64 index)
{
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof value, (const __u64 *)array + index);
    return value;
}

static struct cgroup_subsys_state *memory_state(const void *subsys)
{
    return (void *)element(subsys, bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

static __u64 cgroup_id(struct cgroup_subsys_state *css)
{
    return BPF_CORE_READ(css, cgroup, kn, id);
}

static struct oom_counts counts_now(struct cgroup_subsys_state *css)
{
    const void *events = ((struct mem_cgroup *)css)->memory_events_local;
    return (struct oom_counts){
        .ooms = element(events, bpf_core_enum_value(enum memcg_memory_event, MEMCG_OOM)),
        .kills = element(events, bpf_core_enum_value(enum memcg_memory_event, MEMCG_OOM_KILL)),
    };
}

static bool is_full(struct page_counter *counter)
{
    __u64 limit = BPF_CORE_READ(counter, max), usage = BPF_CORE_READ(counter, usage.counter);
    return limit && usage + NEARLY_FULL_PAGES > limit;
}

/*
 * Two signs point to the cgroup whose limit was hit. It is full, and the OOM killer runs only after
 * reclaim, so not with page cache; but a process may free memory just before the kill. And its OOM
 * count has risen; but that also happens with no kill, and the count of a cgroup that may predate
 * the witness says nothing at first sight. So fullness weighs more.
 */
static unsigned weigh_and_remember(__u64 address, bool may_predate)
{
    struct mem_cgroup *memcg = (void *)address;
    __u64 id = cgroup_id((void *)address);
    struct oom_counts now = counts_now((void *)address), *last = bpf_map_lookup_elem(&counts, &id);
    bool risen = last ? now.ooms > last->ooms : now.ooms && !may_predate;
    bool full = now.ooms && (is_full(&memcg->memory) || is_full(&memcg->memsw));
    if (last)
        *last = now;
    else if (now.ooms || now.kills)
        bpf_map_update_elem(&counts, &id, &now, BPF_NOEXIST);
    return 2 * full + risen;
}

/* True for a task's cgroup, and for a step that may use all of its job's memory. */
static bool repeats_parents_limit(struct cgroup_subsys_state *css)
{
    struct page_counter *own = &((struct mem_cgroup *)css)->memory;
    struct page_counter *above = &((struct mem_cgroup *)BPF_CORE_READ(css, parent))->memory;
    return BPF_CORE_READ(own, max) == BPF_CORE_READ(above, max);
}

/*
 * Takes one more level into `tally`, which has three digits in base MAX_LEVELS: the weight of the
 * best level so far, that level's nearness, and a weight that a repeated limit passes to its
 * parent.
 *
 * Not static, so that the verifier checks it once and knows nothing of the result. If it could
 * follow the tally through the loop, it would try every history, and Linux 6.12 gives up at a
 * million steps.
 */
__noinline int tally_level(__u64 address, int level, int step_level, unsigned tally)
{
    unsigned best = tally / MAX_LEVELS, passed_up = tally % MAX_LEVELS;
    unsigned weight = weigh_and_remember(address, level > step_level + 1);
    if (weight < passed_up)
        weight = passed_up;
    if (level <= step_level && repeats_parents_limit((void *)address))
        return (int)(best * MAX_LEVELS + weight);
    unsigned own = weight * MAX_LEVELS + (MAX_LEVELS - 1 - level);
    return (int)((own > best ? own : best) * MAX_LEVELS);
}

/* Walks up from the victim's cgroup, whose step is `step_level` above. The innermost wins a tie. */
__noinline int find_cause(__u64 address, int step_level)
{
    struct cgroup_subsys_state *css = (void *)address;
    unsigned tally = 0;
    for (int level = 0; level < MAX_LEVELS && css; level++, css = BPF_CORE_READ(css, parent))
        tally = tally_level((__u64)css, level, step_level, tally);
    unsigned best = tally / MAX_LEVELS;
    if (best < MAX_LEVELS)
        return LIMIT_OF_NODE;
    int culprit = MAX_LEVELS - 1 - (int)(best % MAX_LEVELS);
    if (culprit < step_level)
        return LIMIT_UNKNOWN;
    if (culprit == step_level)
        return LIMIT_OF_STEP;
    return culprit == step_level + 1 ? LIMIT_OF_JOB : LIMIT_OF_PARENT;
}

static struct step_entry *find_step(struct cgroup_subsys_state *css, int *level)
{
    for (*level = 0; *level < MAX_LEVELS && css; ++*level, css = BPF_CORE_READ(css, parent)) {
        __u64 id = cgroup_id(css);
        struct step_key *key = bpf_map_lookup_elem(&cgroups, &id);
        if (key)
            return bpf_map_lookup_elem(&steps, key);
    }
    return NULL;
}

/* The killer runs after reclaim, so next to none of this is page cache. */
__noinline int pages_charged(__u64 address, int levels_up)
{
    struct cgroup_subsys_state *css = (void *)address;
    for (int level = 0; level < MAX_LEVELS && level < levels_up; level++)
        css = BPF_CORE_READ(css, parent);
    struct page_counter *counter = &((struct mem_cgroup *)css)->memory;
    return (int)BPF_CORE_READ(counter, usage.counter);
}

static __u64 resident_part(struct mm_struct *mm, int kind)
{
    __s64 pages;
    if (bpf_core_type_exists(struct mm_rss_stat)) {
        pages = element(&((struct mm_struct___old *)mm)->rss_stat, kind);
    } else {
        struct percpu_counter *counter =
            (void *)mm->rss_stat + kind * bpf_core_type_size(struct percpu_counter);
        pages = BPF_CORE_READ(counter, count);
    }
    return pages > 0 ? pages : 0;
}

static void record_victim(struct step_entry *step, struct task_struct *thread, __u32 cause,
                          __u32 task_pages, __u32 step_pages)
{
    __u64 slot = step->n_victims;
    if (slot >= MAX_MAP_VICTIMS)
        return;
    struct victim_entry *victim = &step->victims[slot];
    struct mm_struct *mm = BPF_CORE_READ(thread, mm);
    victim->resident_pages = resident_part(mm, MM_FILEPAGES) + resident_part(mm, MM_ANONPAGES) +
                             resident_part(mm, MM_SHMEMPAGES);
    victim->pid = thread->tgid;
    victim->cause = cause;
    victim->task_pages = task_pages;
    victim->step_pages = step_pages;
    BPF_CORE_READ_STR_INTO(&victim->comm, thread, group_leader, comm);
    barrier();
    step->n_victims = slot + 1;
}

static bool kill_was_counted(struct cgroup_subsys_state *css)
{
    __u64 id = cgroup_id(css);
    struct oom_counts *last = bpf_map_lookup_elem(&counts, &id);
    return counts_now(css).kills > (last ? last->kills : 0);
}

/* On v1 each hierarchy numbers its cgroups by itself, so only the memory one may count. */
SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(drover_rmdir, struct cgroup *cgroup)
{
    struct cgroup_subsys_state *css = memory_state(cgroup->subsys);
    if (css) {
        __u64 id = cgroup_id(css);
        bpf_map_delete_elem(&counts, &id);
    }
    return 0;
}

/*
 * A process can put any pid into the signal's information, so the sender is whoever runs now.
 * Without information, the read fails and gives 0, which is SI_USER. A handler that raises its
 * signal again does not hide the first sender.
 */
static void note_sender(int signal, __u64 information, struct task_struct *thread)
{
    struct task_tag *tag = bpf_task_storage_get(&tags, thread, NULL, 0);
    if (!tag)
        return;
    struct signal_key key = { *tag, signal };
    struct sender_entry sender = { 0 }; /* any other value would go into a map of constants */
    sender.kind = SENT_BY_KERNEL;
    int code = BPF_CORE_READ((struct kernel_siginfo *)information, si_code);
    if (information != SEND_SIG_PRIV && code <= 0 && (code > SI_TIMER || code < SI_SIGIO)) {
        struct task_struct *current = (void *)bpf_get_current_task();
        sender.pid = bpf_get_current_pid_tgid() >> 32;
        sender.uid = (__u32)bpf_get_current_uid_gid();
        sender.kind = (int)sender.pid == thread->tgid ? SENT_BY_ITSELF : SENT_BY_PROCESS;
        BPF_CORE_READ_STR_INTO(&sender.comm, current, group_leader, comm);
    }
    bpf_map_update_elem(&senders, &key, &sender,
                        sender.kind == SENT_BY_ITSELF ? BPF_NOEXIST : BPF_ANY);
}

/*
 * The OOM killer counts a kill and then sends SIGKILL, one victim at a time on the whole machine.
 * mark_victim would serve less well: it also fires for a process that was dying anyway, and on
 * older kernels it gives only a pid. Kills outside any step matter too, to keep `counts` current.
 */
SEC("tp_btf/signal_generate")
int BPF_PROG(drover_kill, int signal, __u64 information, struct task_struct *thread, int group,
             int result)
{
    if (signal != SIGCHLD && signal != SIGURG && result != TRACE_SIGNAL_IGNORED)
        note_sender(signal, information, thread);
    if (signal != SIGKILL || information != SEND_SIG_PRIV)
        return 0;
    struct cgroup_subsys_state *css = memory_state(BPF_CORE_READ(thread, cgroups)->subsys);
    if (!css || !kill_was_counted(css))
        return 0;

    int level;
    struct step_entry *step = find_step(css, &level);
    int cause = find_cause((__u64)css, level);
    if (step)
        record_victim(step, thread, cause, pages_charged((__u64)css, 0),
                      pages_charged((__u64)css, level));
    return 0;
}
