/* The steps in memory, and those in the spool as far as its disk answers in time. */
#include "slurmd/diag/why.h"

#include "common/alloc.h"
#include "common/loop.h"
#include "common/worker.h"
#include "slurmd/conf/node.h"
#include "slurmd/delivery/reports.h"
#include "slurmd/diag/account.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/job_answer.h"
#include "slurmd/diag/search.h"
#include "slurmd/jobs/job.h"

#include <utlist.h>

static const double TIMEOUT_WITH_AN_ANSWER = 1, TIMEOUT_WITHOUT = 4;

struct inquiry {
    why_done *done; /* NULL once answered */
    void *context;
    char *job; /* as it was typed */
    json_t *accounts;
    struct search search;
    struct work_item item;
    ev_timer deadline;
    struct inquiry *prev, *next;
};

/* Only one is on the worker, so that root's can go first and a hung disk holds on to no others. */
static struct inquiry *waiting, *on_worker;

static bool is_same_account(const json_t *a, const json_t *b)
{
    return number_in(a, "accepted") == number_in(b, "accepted") &&
           number_in(a, "restart") == number_in(b, "restart") &&
           json_equal(json_object_get(a, "step"), json_object_get(b, "step"));
}

/* Keeps the oldest first. What is there already is the fresher copy. */
static void insert(json_t *accounts, json_t *account)
{
    size_t place = 0;
    for (size_t i = 0; i < json_array_size(accounts); i++) {
        const json_t *other = json_array_get(accounts, i);
        if (is_same_account(other, account))
            return;
        place += number_in(other, "accepted") <= number_in(account, "accepted");
    }
    json_array_insert(accounts, place, account);
}

static void add_step(struct inquiry *inquiry, const struct step *step)
{
    const struct facts *facts = &step->facts;
    if (!query_matches(&inquiry->search.query, &facts->accepted) ||
        !may_know_of(inquiry->search.owner, facts->accepted.uid))
        return;
    json_auto_t *account = account_of(facts);
    struct cgroup_usage usage;
    put_text(account, "waiting", reports_wait_reason(step));
    if (!facts->result_us && cgroup_read_usage(step->id, &usage, &(struct err){ 0 }) == 0)
        account_add_usage(account, facts, &usage);
    insert(inquiry->accounts, account);
}

static void search_memory(struct inquiry *inquiry)
{
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (json_array_size(inquiry->accounts) < MAX_STEPS_IN_ANSWER)
                add_step(inquiry, step);
}

static void add_script(json_t *scripts, const char *name, const struct script *script)
{
    if (script->state != SCRIPT_RUNNING)
        return;
    json_t *entry = append_object(scripts);
    put_text(entry, "script", name);
    put_text(entry, "nodes", node.name);
    put(entry, "seconds", json_real(monotonic_seconds() - script->started_at));
}

static void add_scripts(json_t *reply, const struct inquiry *inquiry)
{
    const json_t *last = json_array_get(inquiry->accounts, json_array_size(inquiry->accounts) - 1);
    const struct job *job = job_find((uint32_t)number_in(last, "job"));
    const struct run *run = job ? run_last(&job->local) : NULL;
    json_t *scripts = put_array(reply, "scripts");
    if (!run || !may_know_of(inquiry->search.owner, run->state.name.uid))
        return;
    add_script(scripts, "prolog", &job->scripts.prolog);
    add_script(scripts, "epilog", &job->scripts.epilog);
}

/* `gap` says why the answer may lack steps. Another's job and no job get the same words. */
static json_t *reply_to(const struct inquiry *inquiry, const char *gap, size_t omitted)
{
    if (!json_array_size(inquiry->accounts) && gap)
        return refusal_of("busy", "job %s is not in memory, and %s", inquiry->job, gap);
    if (!json_array_size(inquiry->accounts))
        return refusal_of("not_found",
                          "%s has no record of job %s%s; `drover why --cluster %s` asks the nodes "
                          "that it ran on",
                          node.name, inquiry->job, inquiry->search.any_owner ? "" : " among yours",
                          inquiry->job);
    json_t *reply = json_object();
    put_text(reply, "node", node.name);
    job_answer_add(reply, inquiry->accounts, !inquiry->search.query.one_step && !gap && !omitted);
    add_scripts(reply, inquiry);
    put(reply, "steps", json_incref(inquiry->accounts));
    put_number(reply, "omitted", omitted);
    put_text(reply, "incomplete", gap);
    return reply;
}

static void answer(struct inquiry *inquiry, const char *gap, size_t omitted)
{
    ev_timer_stop(main_loop(), &inquiry->deadline);
    job_answer_drop_strays(inquiry->accounts);
    json_auto_t *reply = reply_to(inquiry, gap, omitted);
    TAKE(inquiry->done)(inquiry->context, reply);
}

static void inquiry_free(struct inquiry *inquiry)
{
    json_decref(inquiry->accounts);
    json_decref(inquiry->search.accounts);
    free(inquiry->job);
    free(inquiry);
}

static void work(struct work_item *item)
{
    search_journals(&CONTAINER_OF(item, struct inquiry, item)->search);
}

static void search_next(void);

static void on_searched(UNUSED struct work_item *item)
{
    struct inquiry *inquiry = TAKE(on_worker);
    const struct search *search = &inquiry->search;
    if (inquiry->done) {
        for (size_t i = 0; i < json_array_size(search->accounts); i++)
            insert(inquiry->accounts, json_array_get(search->accounts, i));
        AUTO_FREE char *gap =
            *search->err.text ? xasprintf("the spool failed: %s", search->err.text) : NULL;
        answer(inquiry, gap, search->omitted);
    }
    inquiry_free(inquiry);
    search_next();
}

static void search_next(void)
{
    if (on_worker || !waiting)
        return;
    on_worker = waiting;
    DL_DELETE(waiting, on_worker);
    worker_run(WORKER_HISTORY, &on_worker->item, work, on_searched);
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *deadline, UNUSED int events)
{
    struct inquiry *inquiry = CONTAINER_OF(deadline, struct inquiry, deadline);
    answer(inquiry, "the spool's disk did not answer in time", 0);
    if (inquiry == on_worker)
        return;
    DL_DELETE(waiting, inquiry);
    inquiry_free(inquiry);
}

void why_ask(const char *job, uid_t asker, why_done *done, void *context)
{
    struct query query;
    if (!job || !query_parse(job, &query)) {
        json_auto_t *refusal = refusal_of("bad_request", QUERY_REFUSAL, job ?: "");
        done(context, refusal);
        return;
    }
    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){ done, context, xstrdup(job), json_array(),
                                 .search = { node.spool_dir, query, is_privileged(asker), asker,
                                             MAX_STEPS_IN_ANSWER } };
    search_memory(inquiry);
    double timeout = json_array_size(inquiry->accounts) ? TIMEOUT_WITH_AN_ANSWER : TIMEOUT_WITHOUT;
    ev_init(&inquiry->deadline, on_deadline);
    timer_set(&inquiry->deadline, MAX(0, timeout - worker_status(WORKER_HISTORY).busy_seconds));
    if (is_privileged(asker))
        DL_PREPEND(waiting, inquiry);
    else
        DL_APPEND(waiting, inquiry);
    search_next();
}

static void reply_to_client(void *client, json_t *reply)
{
    client_reply(client, reply);
}

void command_why(struct client *client, json_t *request)
{
    why_ask(string_in(request, "job"), client->uid, reply_to_client, client);
}
