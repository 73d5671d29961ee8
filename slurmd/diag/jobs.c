/* `jobs`: takes the request, and has the listing made on a worker that nothing else waits for. */
#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/inquiry.h"
#include "slurmd/diag/listing.h"
#include "stepd/shared/verdict_words.h"

#include <math.h>
#include <string.h>

enum {
    USUAL_ROWS = 100,
    MAX_ROWS = 5000,
    MAX_WAITING_PER_USER = 4
};
static const double TIMEOUT = 8; /* seconds; the command gives up after 10 */

struct question {
    struct inquiry inquiry;
    struct client *client; /* it may be gone once it is answered */
    uid_t asker;
    struct listing listing;
};

static bool is_verdict(const char *name)
{
    for (enum verdict verdict = VERDICT_COMPLETED; verdict <= VERDICT_ORPHANED; verdict++)
        if (strcmp(verdict_name(verdict), name) == 0)
            return true;
    return strcmp(name, "running") == 0;
}

static int read_request(json_t *request, struct listing *listing, struct err *err)
{
    json_int_t user = -1, limit = USUAL_ROWS;
    const char *verdict = NULL;
    json_error_t error;
    if (json_unpack_ex(request, &error, 0, "{s?I s?F s?F s?s s?I}", "user", &user, "since",
                       &listing->since, "until", &listing->until, "verdict", &verdict, "limit",
                       &limit) < 0)
        return err_set(err, 0, "a member has the wrong type: %s", error.text);
    if (limit < 1 || limit > MAX_ROWS)
        return err_set(err, 0, "the limit must be from 1 to %d jobs", MAX_ROWS);
    if (user < -1 || user >= UINT32_MAX)
        return err_set(err, 0, "%lld is no user's id", user);
    if (verdict && !is_verdict(verdict))
        return err_set(err, 0, "there is no verdict \"%.40s\"; `drover --help` lists them",
                       verdict);
    text_copy(listing->verdict, sizeof listing->verdict, verdict ?: "");
    listing->any_owner = user < 0;
    listing->owner = (uid_t)user;
    listing->most = limit;
    return 0;
}

static void reply(struct client *client, const struct listing *listing)
{
    json_auto_t *answer = json_object();
    put_text(answer, "node", node.name);
    put_time(answer, "time", wall_clock_us());
    put(answer, "jobs", listing->rows ? json_incref(listing->rows) : json_array());
    put_flag(answer, "more", listing->has_more);
    put_text(answer, "incomplete", *listing->err.text ? listing->err.text : NULL);
    client_reply(client, answer);
}

static struct question *question_of(struct inquiry *inquiry)
{
    return CONTAINER_OF(inquiry, struct question, inquiry);
}

static void work(struct inquiry *inquiry)
{
    listing_make(&question_of(inquiry)->listing);
}

static void on_listed(struct inquiry *inquiry)
{
    reply(question_of(inquiry)->client, &question_of(inquiry)->listing);
}

static void on_timeout(struct inquiry *inquiry)
{
    client_refuse(question_of(inquiry)->client, "busy",
                  "the spool was not read within %g s; a later --since makes it less work",
                  TIMEOUT);
}

static void release(struct inquiry *inquiry)
{
    AUTO_FREE struct question *question = question_of(inquiry);
    json_decref(question->listing.rows);
}

static struct inquiry_queue queue = { .worker = WORKER_LISTING,
                                      .work = work,
                                      .answer = on_listed,
                                      .time_out = on_timeout,
                                      .release = release };

static bool has_too_many(const struct client *client)
{
    size_t own = 0;
    for (struct inquiry *inquiry = queue.inquiries; inquiry; inquiry = inquiry->next)
        own += question_of(inquiry)->asker == client->uid;
    return !client->privileged && own >= MAX_WAITING_PER_USER;
}

static void enqueue(struct client *client, const struct listing *listing)
{
    struct question *question = NEW(struct question);
    *question = (struct question){ .client = client, .asker = client->uid, .listing = *listing };
    inquiry_start(&queue, &question->inquiry, TIMEOUT, false);
}

void command_jobs(struct client *client, json_t *request)
{
    struct listing listing = { .until = INFINITY };
    struct err err;
    if (read_request(request, &listing, &err) < 0) {
        client_refuse(client, "bad_request", "%s", err.text);
        return;
    }
    if (listing.any_owner && !client->privileged) {
        listing.any_owner = false;
        listing.owner = client->uid;
    }
    if (!listing.any_owner && !client_may_see(client, listing.owner))
        reply(client, &listing);
    else if (has_too_many(client))
        client_refuse(client, "busy", "%d of your lists are under way", MAX_WAITING_PER_USER);
    else
        enqueue(client, &listing);
}
