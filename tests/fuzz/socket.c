/*
 * The diagnostic socket: lines, JSON, commands and job ids. Every reply must be a line of JSON. The
 * commands here only parse their arguments, since the real ones need a running daemon.
 */
#include "common/file.h"
#include "common/loop.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/event.h"
#include "slurmd/diag/query.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

static struct conf conf;
struct node node = { .conf = &conf, .open_files = 1024 };

void command_why(struct client *client, json_t *request)
{
    const char *job = json_string_value(json_object_get(request, "job")) ?: "";
    struct query query;
    client_refuse(client, query_parse(job, &query) ? "not_found" : "bad_request", "%s", job);
}

void command_events(struct client *client, json_t *request)
{
    const char *type = json_string_value(json_object_get(request, "type")) ?: "";
    assert(event_type_parse(type) < EVENT_TYPE_END);
    command_why(client, request);
}

void command_jobs(struct client *client, json_t *request)
{
    client_reply(client, request);
}

void command_status(struct client *client, json_t *request)
{
    client_reply(client, request);
}

void command_metrics(struct client *client, json_t *request)
{
    client_reply(client, request);
}

/* Runs the loop until the daemon's side hangs up. The caller frees the replies. */
static char *collect_replies(int fd)
{
    char *replies, chunk[4 * KIB];
    size_t size;
    FILE *out = xopen_memstream(&replies, &size);
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) > 0 || (got < 0 && errno == EAGAIN);) {
        if (got > 0)
            fwrite(chunk, got, 1, out);
        else
            ev_run(main_loop(), EVRUN_ONCE);
    }
    fclose(out);
    return replies;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    conf.slurm_uid = getuid(); /* or the limit on a user's rate would answer */
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    AUTO_CLOSE int fd = pair[0];
    assert(write_all(fd, data, size) == 0 && shutdown(fd, SHUT_WR) == 0);
    client_admit(pair[1]);

    AUTO_FREE char *replies = collect_replies(fd);
    assert(!size == !*replies);
    for (const char *line = replies, *end; *line; line = end + 1) {
        assert((end = strchr(line, '\n')));
        json_auto_t *reply = json_loadb(line, end - line, 0, NULL);
        assert(json_is_object(reply));
    }
    return 0;
}
