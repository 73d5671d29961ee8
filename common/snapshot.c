#include "common/snapshot.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"

#include <string.h>

static char *read_thread(pid_t pid, pid_t thread, const char *file)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/%s", pid, thread, file);
    return file_read(AT_FDCWD, path, MIB, NULL, &(struct err){ 0 });
}

uint64_t process_resident(pid_t pid)
{
    AUTO_FREE char *statm = read_thread(pid, pid, "statm");
    const char *second = statm ? strchr(statm, ' ') : NULL;
    return second ? strtoull(second, NULL, 10) * getpagesize() : 0;
}

pid_t process_newest_child(pid_t pid)
{
    AUTO_FREE char *children = read_thread(pid, pid, "children");
    pid_t newest = 0;
    for (char *rest = children, *word; (word = strsep(&rest, " ")) && *word;)
        newest = (pid_t)strtol(word, NULL, 10);
    return newest;
}

static int look_at_thread(pid_t pid, pid_t thread, struct process_snapshot *snapshot)
{
    static const char KEY[] = "\nState:\t";
    AUTO_FREE char *status = read_thread(pid, thread, "status");
    AUTO_FREE char *function = read_thread(pid, thread, "wchan");
    const char *state = status ? strstr(status, KEY) : NULL;
    if (!state)
        return -1;
    snapshot->state = (uint8_t)state[strlen(KEY)];
    bool waits = function && strcmp(function, "0") != 0 && snapshot->state != 'R';
    text_copy(snapshot->waits_in, sizeof snapshot->waits_in, waits ? function : "");
    return 0;
}

/* The first thread stays a zombie for as long as another lives. */
static void look_at_other_threads(pid_t pid, struct process_snapshot *snapshot)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    AUTO_CLOSEDIR DIR *threads = opendir(path);
    uint64_t thread;
    for (struct dirent *entry; threads && snapshot->state == 'Z' && (entry = readdir(threads));)
        if (text_to_number(entry->d_name, INT32_MAX, &thread))
            look_at_thread(pid, (pid_t)thread, snapshot);
}

int process_snapshot(pid_t pid, struct process_snapshot *snapshot)
{
    *snapshot = (struct process_snapshot){ .pid = pid, .resident = process_resident(pid) };
    AUTO_FREE char *comm = read_thread(pid, pid, "comm");
    if (!comm || !*comm || look_at_thread(pid, pid, snapshot) < 0)
        return -1;
    comm[strlen(comm) - 1] = '\0';
    text_copy(snapshot->comm, sizeof snapshot->comm, comm);
    if (snapshot->state == 'Z')
        look_at_other_threads(pid, snapshot);
    return 0;
}
