/* `events`: each reader has only a number, so a slow one costs the daemon nothing. */
#include "common/alloc.h"
#include "common/loop.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/events.h"
#include "slurmd/diag/query.h"

#include <inttypes.h>

static const int EVENTS_PER_TURN = 32;

struct reader {
    uint64_t last_seq; /* the latest that it has had, or passed over */
    uint64_t began_at; /* without `since`, it has not missed what was evicted before this event */
    bool follows, one_job;
    struct query job;
    enum event_type type; /* 0 for all */
};

static bool wants(const struct client *client, const struct event *event)
{
    const struct reader *reader = client->stream;
    struct accepted step = { event->id, .array_job = event->array_job,
                             .array_task = event->array_task };
    bool allowed = event->id.job ? client_may_see(client, event->uid)
                                 : client->privileged || event->type == EVENT_DAEMON_START;
    return allowed && (!reader->type || reader->type == event->type) &&
           (!reader->one_job || (event->id.job && query_matches(&reader->job, &step)));
}

static void tell_missed(struct client *client, uint64_t first, uint64_t last)
{
    json_auto_t *notice = json_object();
    AUTO_FREE char *text =
        xasprintf("events %" PRIu64 " to %" PRIu64 " are no longer kept", first, last);
    put_number(notice, "seq", last);
    put_time(notice, "time", wall_clock_us());
    put_text(notice, "type", "missed");
    put(notice, "job", NULL);
    put_number(notice, "first", first);
    put_number(notice, "last", last);
    put_text(notice, "text", text);
    client_reply(client, notice);
}

static bool offer(struct client *client, size_t place)
{
    struct reader *reader = client->stream;
    const struct event_file *kept = events_kept();
    uint64_t first = reader->last_seq + 1, seq = kept->places[place].seq;
    struct event event;
    uint32_t owner = kept->places[place].owner;
    bool may_see = owner == EVENT_OF_NODE || client_may_see(client, owner);
    bool is_sound = may_see && event_file_read(kept->fd, kept->places[place], &event);
    reader->last_seq = seq;
    if (may_see && !is_sound)
        tell_missed(client, first, seq);
    else if (seq > first && seq > reader->began_at && event_file_may_lack(kept, place))
        tell_missed(client, first, seq - 1);
    if (!is_sound || !wants(client, &event))
        return false;
    json_auto_t *object = event_to_json(&event);
    client_reply(client, object);
    return true;
}

static void refill(struct client *client)
{
    struct reader *reader = client->stream;
    const struct event_file *kept = events_kept();
    size_t place = event_file_place_after(kept, reader->last_seq);
    for (int sent = 0; place < kept->count && sent < EVENTS_PER_TURN;)
        sent += offer(client, place++);
    if (place < kept->count || reader->follows)
        return;
    json_auto_t *end = json_pack("{sb}", "end", true);
    client_end_stream(client);
    client_reply(client, end);
}

static int read_request(json_t *request, struct reader *reader, struct err *err)
{
    const struct event_file *kept = events_kept();
    const char *job = NULL, *type = NULL;
    json_int_t since = -1;
    int follow = false;
    json_error_t error;
    if (json_unpack_ex(request, &error, 0, "{s?b s?I s?s s?s}", "follow", &follow, "since", &since,
                       "job", &job, "type", &type) < 0)
        return err_set(err, 0, "a member has the wrong type: %s", error.text);
    if (job && !query_parse(job, &reader->job))
        return err_set(err, 0, QUERY_REFUSAL, job);
    if (type && !(reader->type = event_type_parse(type)))
        return err_set(err, 0,
                       "there are no events of type \"%s\"; `drover --help` lists the types", type);
    reader->follows = follow;
    reader->one_job = job;
    reader->last_seq = MIN((uint64_t)MAX(since, 0), kept->next_seq - 1);
    if (since < 0 && kept->count)
        reader->began_at = kept->places[kept->count - MIN(kept->count, LATEST_EVENTS)].seq;
    return 0;
}

void command_events(struct client *client, json_t *request)
{
    struct reader reader = { 0 };
    struct err err;
    if (read_request(request, &reader, &err) < 0)
        client_refuse(client, "bad_request", "%s", err.text);
    else
        client_begin_stream(client, refill, xmemdup(&reader, sizeof reader));
}
