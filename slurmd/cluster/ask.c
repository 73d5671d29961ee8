#include "slurmd/cluster/ask.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "proto/msg.h"
#include "slurmd/cluster/merge.h"
#include "slurmd/cluster/nodes.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/peer.h"

#include <signal.h>
#include <sys/resource.h>

enum {
    MAX_NODES = 4096
};
static const double TIMEOUT = 2.8;

static size_t unanswered;

/* Stock knows no such message, and says so in one of several ways. */
static json_t *answer_in(const struct frame *reply, const struct err *failure)
{
    struct err err;
    if (failure && failure->code != ENODATA && failure->code != EPROTONOSUPPORT)
        return refusal_of("silent", "%s", failure->text);
    if (failure || reply->type != MSG_WHY_REPLY)
        return refusal_of("not_drover", "it does not run drover 0.2 or later, or it refused");
    AUTO_ARENA struct msg_text *msg = msg_decode(reply->type, reply->dialect, reply->body, &err);
    json_t *answer = msg && msg->text ? json_loads(msg->text, 0, NULL) : NULL;
    return answer ?: refusal_of("silent", "its answer cannot be read");
}

static void take_answer(json_t *entry, json_t *answer)
{
    AUTO_FREE char *name = xstrdup(string_in(entry, "node"));
    json_object_clear(entry);
    json_object_update_new(entry, answer);
    put(entry, "node", json_string(name));
}

static void on_answer(void *entry, const struct frame *reply, const struct err *failure)
{
    take_answer(entry, answer_in(reply, failure));
    if (--unanswered == 0)
        ev_break(main_loop(), EVBREAK_ALL);
}

static void on_timeout(UNUSED int events, UNUSED void *context)
{
    ev_break(main_loop(), EVBREAK_ALL);
}

/* An entry for each node: its answer, or its refusal. */
static json_t *ask_nodes(const char *job, const struct strv *names)
{
    json_t *entries = json_array();
    AUTO_STRV struct strv peers = { 0 };
    AUTO_BUF struct buf body = { 0 };
    nodes_find_addresses(names, &peers);
    msg_encode(MSG_WHY, DIALECT_SPOKEN, &(struct msg_text){ job }, &body, &(struct err){ 0 });
    struct frame frame = { DIALECT_SPOKEN, .type = MSG_WHY, .body = buf_bytes(&body) };
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < names->count; i++) {
        json_t *entry = append_object(entries);
        put_text(entry, "node", names->items[i]);
        bool is_asked = peer_call(&peers, names->items[i], &frame, 0, on_answer, entry);
        take_answer(
            entry, is_asked ? refusal_of("silent", "it did not answer in time")
                            : refusal_of("silent", "neither slurm.conf nor sinfo has such a node"));
        unanswered += is_asked;
    }
    ev_now_update(main_loop());
    ev_once(main_loop(), -1, 0, unanswered ? TIMEOUT : 0, on_timeout, NULL);
    ev_run(main_loop(), 0);
    return entries;
}

static json_t *ask_cluster(const char *job)
{
    struct query query;
    struct err err;
    AUTO_STRV struct strv names = { 0 };
    if (!query_parse(job, &query))
        return refusal_of("bad_request", QUERY_REFUSAL, job);
    if (nodes_of_job(&query, &names, &err) < 0)
        return refusal_of(err.code == ENOENT ? "not_found" : "busy", "job %s: %s", job, err.text);
    if (names.count > MAX_NODES)
        return refusal_of("bad_request", "job %s has %zu nodes, and the limit is %d", job,
                          names.count, MAX_NODES);
    if (!(node.conf = conf_load_for_client(&err)))
        return refusal_of("busy", "%s", err.text);
    json_auto_t *entries = ask_nodes(job, &names);
    return merge_answers(job, query.one_step, entries);
}

int cluster_main(int argc, char **argv)
{
    json_auto_t *reply = ask_cluster(argc == 1 ? argv[0] : "");
    AUTO_FREE char *line = to_json_line(reply);
    /* A worker may still be in a library that exit() would tear down. */
    _exit(fputs(line, stdout) < 0 || fflush(stdout) != 0);
}
