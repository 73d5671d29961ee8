/* From the connection to its inode, and from there to a process of one of the asker's steps. */
#include "slurmd/stepsock/caller_id.h"

#include "slurmd/conf/node.h"
#include "slurmd/jobs/job.h"

#include <string.h>

enum {
    MAX_WAITING = 64,
    INODE_COLUMN = 9,
};

struct search {
    struct work_item item;
    struct request *request;
    const struct msg_caller_id *connection;
    struct step_id *steps;
    size_t step_count;
    const struct step_id *found;
};

/* As /proc/net/tcp has it: each 32 bits of the address as a number of this host's. */
static struct phrase endpoint_text(struct bytes address, uint32_t port, uint32_t family)
{
    struct phrase phrase;
    uint32_t words[4];
    memcpy(words, address.data, sizeof words);
    if (family == AF_INET)
        snprintf(phrase.text, sizeof phrase.text, "%08X:%04X", words[0], port);
    else
        snprintf(phrase.text, sizeof phrase.text, "%08X%08X%08X%08X:%04X", words[0], words[1],
                 words[2], words[3], port);
    return phrase;
}

/* What a descriptor of the connection links to, or NULL. The caller frees it. */
static char *find_socket(const struct msg_caller_id *of)
{
    AUTO_FREE char *ends =
        xasprintf(": %s %s ", endpoint_text(of->source, of->source_port, of->family).text,
                  endpoint_text(of->destination, of->destination_port, of->family).text);
    AUTO_FCLOSE FILE *table =
        fopen(of->family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", "re");
    for (char line[512]; table && fgets(line, sizeof line, table);) {
        if (!strstr(line, ends))
            continue;
        char *rest = line, *word = NULL;
        for (int column = 0; column <= INODE_COLUMN; column++)
            word = strtok_r(rest, " ", &rest);
        return word ? xasprintf("socket:[%s]", word) : NULL;
    }
    return NULL;
}

static bool process_holds(pid_t pid, const char *socket)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    AUTO_CLOSEDIR DIR *dir = opendir(path);
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        char target[64] = "";
        if (readlinkat(dirfd(dir), entry->d_name, target, sizeof target - 1) > 0 &&
            strcmp(target, socket) == 0)
            return true;
    }
    return false;
}

static bool step_holds(struct step_id step, const char *socket)
{
    AUTO_FREE pid_t *pids = NULL;
    struct err err;
    ssize_t count = cgroup_members(step, &pids, &err);
    if (count < 0)
        log_error("%s: %s", step_id_title(step).text, err.text);
    for (ssize_t i = 0; i < count; i++)
        if (process_holds(pids[i], socket))
            return true;
    return false;
}

static void look(struct work_item *item)
{
    struct search *search = CONTAINER_OF(item, struct search, item);
    AUTO_FREE char *socket = find_socket(search->connection);
    for (size_t i = 0; socket && !search->found && i < search->step_count; i++)
        if (step_holds(search->steps[i], socket))
            search->found = &search->steps[i];
}

static void on_looked(struct work_item *item)
{
    AUTO_FREE struct search *search = CONTAINER_OF(item, struct search, item);
    uint32_t job = search->found ? search->found->job : NO_VAL32;
    request_reply(search->request, MSG_CALLER_ID_REPLY,
                  &(struct msg_caller_id_reply){ job, .node = node.name });
    free(search->steps);
}

static void begin_search(struct request *request)
{
    struct search *search = NEW(struct search);
    search->request = request;
    search->connection = request->body;
    search->steps = xcalloc(step_count(), sizeof *search->steps);
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (!step->facts.result_us && may_know_of(request->uid, step->facts.accepted.uid))
                search->steps[search->step_count++] = step->id;
    worker_run(WORKER_HISTORY, &search->item, look, on_looked);
}

void handle_caller_id(struct request *request)
{
    const struct msg_caller_id *msg = request->body;
    if ((msg->family != AF_INET && msg->family != AF_INET6) ||
        msg->source.size != sizeof(struct in6_addr) || msg->destination.size != msg->source.size)
        request_refuse(request, EINVAL, "it names no IPv4 or IPv6 connection");
    else if (!is_privileged(request->uid) && worker_status(WORKER_HISTORY).waiting >= MAX_WAITING)
        request_refuse(request, EAGAIN, "too many searches wait already");
    else
        begin_search(request);
}
