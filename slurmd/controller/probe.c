#include "slurmd/controller/probe.h"

#include "common/loop.h"
#include "proto/msg.h"
#include "slurmd/conf/node.h"
#include "slurmd/rpc/dialect_search.h"

struct probe {
    char *host;
    struct dialect_search search;
    struct err refusal; /* the most telling so far */
    probe_done *done;
    void *context;
};

/* Tests lower it, to exercise a dialect against a newer controller. */
static enum dialect newest_allowed(void)
{
    const char *limit = getenv("DROVER_TEST_DIALECT");
    enum dialect dialect = limit ? strtoul(limit, NULL, 10) : DIALECT_NEWEST;
    return dialect_is_supported(dialect) ? dialect : DIALECT_NEWEST;
}

struct call_plan plan_for_controller(const char *host, enum dialect dialect, enum msg_type type,
                                     struct bytes body)
{
    const struct conf *conf = node.conf;
    return (struct call_plan){
        .host = host,
        .port = conf->controller_port + wall_clock_us() % MAX(conf->controller_port_count, 1),
        .frame = { .dialect = dialect, .type = type, .body = body },
        .reader = conf->slurm_uid,
        .answer = dialect_answers(dialect, type) ? ANSWER_TRUSTED : ANSWER_NONE,
        .timeout = conf->message_timeout,
    };
}

static void finish(struct probe *probe, const struct err *failure)
{
    probe->done(probe->context, probe->search.accepted, failure);
    free(probe->host);
    free(probe);
}

static void conclude(struct probe *probe)
{
    const char *oldest = dialect_release(DIALECT_SPOKEN), *newest = dialect_release(DIALECT_NEWEST);
    struct err err;
    if (!probe->search.accepted)
        err_fill(&err, 0,
                 "it refuses every ping, so its MUNGE key or AuthType differs, or it is not one "
                 "of Slurm %s to %s, which drover " DROVER_VERSION " supports: %s",
                 oldest, newest, probe->refusal.text);
    else if (!dialect_is_supported(probe->search.accepted))
        err_fill(&err, 0, "it runs Slurm %s, and drover " DROVER_VERSION " supports %s to %s",
                 dialect_release(probe->search.accepted), oldest, newest);
    finish(probe, dialect_is_supported(probe->search.accepted) ? NULL : &err);
}

static void ping(struct probe *probe);

static void on_reply(void *context, const struct frame *reply, const struct err *failure)
{
    struct probe *probe = context;
    if (failure && !dialect_was_refused(failure)) {
        finish(probe, failure);
        return;
    }
    struct err err;
    if (!failure && dialect_check_ping(reply, probe->search.trying, &err) < 0)
        failure = &err;
    if (failure && (!*probe->refusal.text || failure->code != ENODATA))
        probe->refusal = *failure;
    if (dialect_search_next(&probe->search, !failure))
        ping(probe);
    else
        conclude(probe);
}

static void ping(struct probe *probe)
{
    struct call_plan plan =
        plan_for_controller(probe->host, probe->search.trying, MSG_PING, (struct bytes){ 0 });
    plan.done = on_reply;
    plan.context = probe;
    call_start(&plan);
}

void probe_start(const char *host, enum dialect likely, probe_done *done, void *context)
{
    struct probe *probe = NEW(struct probe);
    *probe =
        (struct probe){ .host = xstrdup(host),
                        .search = dialect_search_begin(likely, DIALECT_OLDEST, newest_allowed()),
                        .done = done,
                        .context = context };
    ping(probe);
}
