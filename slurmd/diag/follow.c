/* `events`: each reader has only a position in the ring, so a slow one costs the daemon nothing. */
#include "common/alloc.h"
#include "common/loop.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/events.h"
#include "slurmd/diag/query.h"

#include <inttypes.h>

static const int EVENTS_PER_TURN = 32;

struct reader {
    uint64_t position;
    uint64_t last_seq; /* the latest that it has had, or passed over */
    bool lost_track;   /* some after that are gone */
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

static bool offer(struct client *client, const struct event *event)
{
    struct reader *reader = client->stream;
    if (reader->lost_track && event->seq > reader->last_seq + 1)
        tell_missed(client, reader->last_seq + 1, event->seq - 1);
    reader->lost_track = false;
    reader->last_seq = event->seq;
    if (!wants(client, event))
        return false;
    json_auto_t *object = event_to_json(event);
    client_reply(client, object);
    return true;
}

static void refill(struct client *client)
{
    struct reader *reader = client->stream;
    const struct event_file *kept = events_kept();
    if (reader->position < event_file_begin(kept)) {
        reader->position = event_file_begin(kept);
        reader->lost_track = true;
    }
    struct event event;
    for (int sent = 0; reader->position < kept->end && sent < EVENTS_PER_TURN;)
        if (event_file_read(kept, reader->position++, &event))
            sent += offer(client, &event);
        else
            reader->lost_track = true;
    if (reader->position < kept->end || reader->follows)
        return;
    json_auto_t *end = json_pack("{sb}", "end", true);
    client_end_stream(client);
    client_reply(client, end);
}

static void seek_past(struct reader *reader, uint64_t seq)
{
    const struct event_file *kept = events_kept();
    struct event event;
    for (reader->position = kept->end; reader->position > event_file_begin(kept);
         reader->position--)
        if (event_file_read(kept, reader->position - 1, &event) && event.seq <= seq)
            break;
    reader->last_seq = seq;
    reader->lost_track = reader->position == event_file_begin(kept);
}

static int read_request(json_t *request, struct reader *reader, struct err *err)
{
    const char *job = NULL, *type = NULL;
    json_int_t since = -1;
    int follow = false;
    json_error_t error;
    if (json_unpack_ex(request, &error, 0, "{s?b s?I s?s s?s}", "follow", &follow, "since", &since,
                       "job", &job, "type", &type) < 0)
        return err_set(err, 0, "a member has the wrong type: %s", error.text);
    if (job && !query_parse(job, &reader->job))
        return err_set(err, 0, "\"%s\" is not a job id such as 42, 42.0 or 123_4", job);
    if (type && !(reader->type = event_type_parse(type)))
        return err_set(err, 0,
                       "there are no events of type \"%s\"; `drover --help` lists the types", type);
    reader->follows = follow;
    reader->one_job = job;
    reader->position = event_file_begin(events_kept());
    if (since >= 0)
        seek_past(reader, since);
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
