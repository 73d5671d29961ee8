#include "slurmd/cluster/nodes.h"

#include "common/alloc.h"
#include "proto/hostlist.h"
#include "slurmd/rpc/peer.h"

#include <string.h>

/* Each prints "ID|STATE|NODES" for a job, and for every task if the id is an array's. */
static const char SQUEUE[] =
    "timeout 5 squeue --noheader --all --states=all --format='%%A|%%T|%%N' -j %s 2>&1";
static const char SACCT[] = "timeout 5 sacct --noheader --allocations --parsable2 "
                            "--format=JobIDRaw,State,NodeList -j %s 2>&1";

static const char SINFO[] = "timeout 5 sinfo --noheader --all --Node "
                            "--Format='NodeList:0|,NodeAddr:0|,Port:0' 2>/dev/null";

struct listing {
    char *nodes;
    bool is_partial; /* the controller lists only the nodes that have yet to finish */
    char *complaint;
};

static void listing_clear(struct listing *listing)
{
    free(listing->nodes);
    free(listing->complaint);
}

static void take_line(struct listing *listing, const struct query *query, char *line)
{
    char *nodes = line;
    uint64_t id;
    line[strcspn(line, "\n")] = '\0';
    if (!strchr(line, '|')) {
        free(listing->complaint);
        listing->complaint = xstrdup(line);
        return;
    }
    const char *number = strsep(&nodes, "|"), *state = strsep(&nodes, "|");
    if (!nodes || !*nodes || strchr(nodes, ' ') /* "None assigned" */ ||
        !text_to_number(number, UINT32_MAX, &id) ||
        (query->array_task == NOT_IN_ARRAY && id != query->job))
        return;
    free(listing->nodes);
    listing->nodes = xstrdup(nodes);
    listing->is_partial = strcmp(state, "COMPLETING") == 0;
}

/* The command line is made of constants and numbers. */
static void list(struct listing *listing, const char *format, const struct query *query)
{
    AUTO_FREE char *job = query->array_task == NOT_IN_ARRAY
                              ? xasprintf("%u", query->job)
                              : xasprintf("%u_%u", query->job, query->array_task);
    AUTO_FREE char *command = xasprintf(format, job), *line = NULL;
    FILE *output = popen(command, "re");
    if (!output) {
        listing->complaint = xasprintf("run a shell: %m");
        return;
    }
    for (size_t room = 0; getline(&line, &room, output) > 0;)
        take_line(listing, query, line);
    if (pclose(output) == 0)
        free(TAKE(listing->complaint));
    else if (!listing->complaint)
        listing->complaint = xstrdup("no answer came in time");
}

int nodes_of_job(const struct query *query, struct strv *nodes, struct err *err)
{
    __attribute__((cleanup(listing_clear))) struct listing queue = { 0 }, accounts = { 0 };
    list(&queue, SQUEUE, query);
    if (!queue.nodes || queue.is_partial)
        list(&accounts, SACCT, query);
    if (accounts.nodes || queue.nodes)
        return hostlist_expand(accounts.nodes ?: queue.nodes, nodes, err);
    if (queue.complaint && !strstr(queue.complaint, "Invalid job id"))
        return err_set(err, 0, "cannot ask the controller: %s", queue.complaint);
    if (accounts.complaint && !strstr(accounts.complaint, "accounting storage is disabled"))
        return err_set(err, 0, "cannot ask accounting: %s", accounts.complaint);
    err_fill(err, 0, "Slurm knows of no node that it has run on");
    err->code = ENOENT;
    return -1;
}

void nodes_find_addresses(const struct strv *nodes, struct strv *peers)
{
    bool must_ask = false;
    for (size_t i = 0; i < nodes->count; i++)
        must_ask |= peer_is_unplaced(NULL, nodes->items[i]);
    FILE *output = must_ask ? popen(SINFO, "re") : NULL;
    if (!output)
        return;
    char name[256], address[256];
    for (uint16_t port; fscanf(output, " %255[^|]|%255[^|]|%hu", name, address, &port) == 3;)
        peers_add(peers, name, address, port);
    peers_sort(peers);
    pclose(output);
}
