/* Reads and writes the witness's pinned maps by the bare system call: shepherds link no libbpf. */
#include "cgroup/witness.h"

#include "cgroup/tree.h"
#include "cgroup/witness_maps.h"
#include "cgroup/witness_pins.h"
#include "common/alloc.h"
#include "common/file.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SAME(a, b) _Static_assert((int)(a) == (int)(b), #a " and " #b " must agree")
SAME(MAX_MAP_VICTIMS, WITNESS_MAX_VICTIMS);
SAME(LIMIT_UNKNOWN, OOM_CAUSE_UNKNOWN);
SAME(LIMIT_OF_STEP, OOM_CAUSE_STEP);
SAME(LIMIT_OF_JOB, OOM_CAUSE_JOB);
SAME(LIMIT_OF_PARENT, OOM_CAUSE_PARENT);
SAME(LIMIT_OF_NODE, OOM_CAUSE_NODE);
SAME(SENT_BY_PROCESS, SENDER_PROCESS);
SAME(SENT_BY_ITSELF, SENDER_ITSELF);
SAME(SENT_BY_KERNEL, SENDER_KERNEL);

enum map {
    STEPS,
    CGROUPS,
    TASKS,
    TAGS,
    SENDERS, /* the pins of 0.1.0 lack it, and stay in use if the kernel refuses new programs */
    N_MAPS
};
static const char *const map_names[N_MAPS] = { "steps", "cgroups", "tasks", "tags", "senders" };
static int maps[N_MAPS] = { -1, -1, -1, -1, -1 };
static bool attached[WITNESS_HALVES];

const char *const witness_programs[WITNESS_HALVES][PROGRAMS_PER_HALF] = {
    [WITNESS_EXITS] = { "drover_fork", "drover_exit" },
    [WITNESS_VICTIMS] = { "drover_rmdir", "drover_kill" },
};

struct witness_words witness_words(enum witness_half half)
{
    static const struct witness_words words[WITNESS_HALVES] = {
        [WITNESS_EXITS] = { "exit statuses", "promise 2 is weaker: a step that loses both its "
                                             "shepherd and the daemon loses its exit status" },
        [WITNESS_VICTIMS] = { "OOM victims", "promise 4 is weaker: an OOM kill still counts, but "
                                             "neither its victim nor its cause is named" },
    };
    return words[half];
}

/* bpffs allows no dot in a name. */
char *witness_folder(const char *node)
{
    AUTO_FREE char *name = xmalloc(3 * strlen(node) + 1);
    char *end = name;
    for (; *node; node++)
        end += sprintf(end, strchr("./%", *node) ? "%%%02x" : "%c", *node);
    *end = '\0';
    return xasprintf(BPFFS "/drover/%s/" WITNESS_LAYOUT, name);
}

bool witness_is_link_of(const char *pin, const char *program)
{
    AUTO_FREE char *prefix = xasprintf(LINK_PREFIX "%s_", program);
    return text_starts_with(pin, prefix);
}

void witness_close(void)
{
    for (enum map each = 0; each < N_MAPS; each++)
        close_fd(&maps[each]);
    memset(attached, false, sizeof attached);
}

static int find_attached(const char *folder, struct err *err)
{
    AUTO_STRV struct strv pins = { 0 };
    if (folder_list(folder, &pins, err) < 0)
        return -1;
    for (enum witness_half half = 0; half < WITNESS_HALVES; half++)
        for (size_t i = 0; i < pins.count; i++)
            attached[half] |=
                witness_is_link_of(pins.items[i], witness_programs[half][PROGRAMS_PER_HALF - 1]);
    return 0;
}

int witness_open(const char *node, struct err *err)
{
    witness_close();
    AUTO_FREE char *folder = witness_folder(node);
    for (enum map each = 0; each < N_MAPS; each++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, map_names[each]);
        union bpf_attr request;
        memset(&request, 0, sizeof request);
        request.pathname = (uintptr_t)path;
        maps[each] = syscall(SYS_bpf, BPF_OBJ_GET, &request, sizeof request);
        if (maps[each] < 0 && each != SENDERS) {
            witness_close();
            return err_set(err, errno, "open %s", path);
        }
    }
    return find_attached(folder, err);
}

bool witness_present(void)
{
    return maps[STEPS] >= 0;
}

bool witness_has(enum witness_half half)
{
    return attached[half];
}

bool witness_is_whole(void)
{
    return attached[WITNESS_EXITS] && attached[WITNESS_VICTIMS];
}

/* `value` is the next key for BPF_MAP_GET_NEXT_KEY. */
static bool map_call(enum bpf_cmd command, enum map map, const void *key, void *value, int flags)
{
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_fd = maps[map];
    request.key = (uintptr_t)key;
    request.value = (uintptr_t)value;
    request.flags = flags;
    return witness_present() && syscall(SYS_bpf, command, &request, sizeof request) == 0;
}

static bool map_get(enum map map, const void *key, void *value)
{
    return map_call(BPF_MAP_LOOKUP_ELEM, map, key, value, 0);
}

static void map_delete(enum map map, const void *key)
{
    map_call(BPF_MAP_DELETE_ELEM, map, key, NULL, 0);
}

static int map_put(enum map map, const void *key, void *value, struct err *err)
{
    if (map_call(BPF_MAP_UPDATE_ELEM, map, key, value, BPF_ANY))
        return 0;
    if (errno == E2BIG)
        return err_set(err, ENOSPC, "the witness's table of %s is full", map_names[map]);
    return err_set(err, errno, "add to the witness's %s", map_names[map]);
}

static struct step_key key_of(struct step_id id)
{
    return (struct step_key){ id.job, id.restart, id.step };
}

/* The step's entry comes first and goes last, so that witness_list finds whatever a crash left. */
int witness_add_step(struct step_id id, struct err *err)
{
    if (!witness_present())
        return 0;
    AUTO_FREE char *cgroup = tree_step_path(MEMORY, id);
    struct stat status;
    if (stat(cgroup, &status) < 0)
        return err_set(err, errno, "find %s", cgroup);
    struct step_key key = key_of(id);
    struct step_entry step = { 0 };
    if (map_get(STEPS, &key, &step) && step.cgroup != status.st_ino)
        map_delete(CGROUPS, &step.cgroup);
    if (step.cgroup != status.st_ino) {
        step = (struct step_entry){ .cgroup = status.st_ino };
        if (map_put(STEPS, &key, &step, err) < 0)
            return -1;
    }
    struct step_key known;
    return map_get(CGROUPS, &step.cgroup, &known) ? 0 : map_put(CGROUPS, &step.cgroup, &key, err);
}

int witness_add_task(struct step_id id, uint32_t task, pid_t pid, uint64_t start_time, int pidfd,
                     struct err *err)
{
    if (!witness_present())
        return 0;
    struct task_tag tag = { .key = { key_of(id), task }, .pid = pid };
    struct task_entry entry = { .pid = pid, .start_time = start_time };
    if (map_put(TASKS, &tag.key, &entry, err) < 0)
        return -1;
    return map_put(TAGS, &pidfd, &tag, err);
}

/* The table is small, and mostly empty. The next key is fetched before the last is deleted. */
static void forget_senders(struct step_key step)
{
    struct signal_key key = { 0 }, next = { 0 };
    bool has_next = map_call(BPF_MAP_GET_NEXT_KEY, SENDERS, NULL, &next, 0);
    for (int i = 0; has_next && i < 2 * MAX_SENDERS; i++) {
        key = next;
        has_next = map_call(BPF_MAP_GET_NEXT_KEY, SENDERS, &key, &next, 0);
        if (memcmp(&key.task.key.step, &step, sizeof step) == 0)
            map_delete(SENDERS, &key);
    }
}

void witness_forget(struct step_id id)
{
    forget_senders(key_of(id));
    /* From the last task down, so that a crash leaves no gap. */
    struct task_key key = { key_of(id), 0 };
    for (struct task_entry entry; map_get(TASKS, &key, &entry);)
        key.task++;
    while (key.task-- > 0)
        map_delete(TASKS, &key);
    struct step_entry step = { 0 };
    if (map_get(STEPS, &key.step, &step)) {
        map_delete(CGROUPS, &step.cgroup);
        map_delete(STEPS, &key.step);
    }
}

static bool is_listed(const struct step_id *ids, size_t count, struct step_id id)
{
    for (size_t i = 0; i < count; i++)
        if (memcmp(&ids[i], &id, sizeof id) == 0)
            return true;
    return false;
}

ssize_t witness_list(struct step_id **ids, struct err *err)
{
    *ids = NULL;
    size_t count = 0;
    struct step_key key = { 0 };
    /* The kernel starts over if the current key is deleted, so a step may come up again. */
    for (void *last = NULL; map_call(BPF_MAP_GET_NEXT_KEY, STEPS, last, &key, 0); last = &key) {
        struct step_id id = { key.job, key.restart, key.step };
        if (is_listed(*ids, count, id))
            continue;
        *ids = xreallocarray(*ids, count + 1, sizeof id);
        (*ids)[count++] = id;
    }
    if (witness_present() && errno != ENOENT)
        return err_set(err, errno, "list the witness's steps");
    return (ssize_t)count;
}

/*
 * The BPF program fills an entry in place, and marks it complete last. A look-up copies the bytes
 * in no set order, so it could see the mark with stale data. Take the mark from a first look-up,
 * and the data from a second.
 */
int witness_task(struct step_id id, uint32_t task, struct witness_task *seen)
{
    struct task_key key = { key_of(id), task };
    struct task_entry first = { 0 }, entry = { 0 };
    if (!map_get(TASKS, &key, &first) || !map_get(TASKS, &key, &entry))
        return witness_present() && errno != ENOENT ? -1 : 0;
    *seen = (struct witness_task){
        .pid = entry.pid,
        .start_time = entry.start_time,
        .ended = first.ended && entry.ended,
        .reached_exec = entry.reached_exec,
        .status = entry.status,
        .max_rss = entry.max_rss_pages * getpagesize(),
    };
    return 1;
}

struct sender witness_sender(struct step_id id, uint32_t task, pid_t pid, int signal)
{
    struct signal_key key = { { { key_of(id), task }, pid }, signal };
    struct sender_entry entry = { 0 };
    map_get(SENDERS, &key, &entry);
    struct sender sender = { entry.kind, entry.pid, entry.uid };
    text_copy(sender.comm, sizeof sender.comm, entry.comm);
    return sender;
}

size_t witness_victims(struct step_id id, struct witness_victim victims[WITNESS_MAX_VICTIMS])
{
    struct step_key key = key_of(id);
    struct step_entry step = { 0 };
    size_t count = map_get(STEPS, &key, &step) ? step.n_victims : 0;
    if (count == 0 || !map_get(STEPS, &key, &step))
        return 0;
    count = MIN(count, step.n_victims);
    for (size_t i = 0; i < count; i++) {
        const struct victim_entry *entry = &step.victims[i];
        victims[i] = (struct witness_victim){
            .pid = entry->pid,
            .resident = entry->resident_pages * getpagesize(),
            .cause = entry->cause,
            .task_memory = entry->step_pages ? (uint64_t)entry->task_pages * getpagesize() : 0,
            .step_memory = (uint64_t)entry->step_pages * getpagesize(),
        };
        text_copy(victims[i].comm, sizeof victims[i].comm, entry->comm);
    }
    return count;
}
