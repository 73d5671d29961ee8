/* The steps in memory, and those in the spool as far as its disk answers in time. */
#include "slurmd/diag/why.h"

#include "common/alloc.h"
#include "slurmd/conf/node.h"
#include "slurmd/delivery/reports.h"
#include "slurmd/diag/account.h"
#include "slurmd/diag/commands.h"
#include "slurmd/diag/inquiry.h"
#include "slurmd/diag/job_answer.h"
#include "slurmd/diag/search.h"
#include "slurmd/jobs/job.h"

static const double TIMEOUT_WITH_AN_ANSWER = 1, TIMEOUT_WITHOUT = 4;

struct question {
    struct inquiry inquiry;
    why_done *done;
    void *context;
    char *job; /* as it was typed */
    json_t *accounts;
    struct search search;
};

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

static void add_step(struct question *question, const struct step *step)
{
    const struct facts *facts = &step->facts;
    if (!query_matches(&question->search.query, &facts->accepted) ||
        !may_know_of(question->search.owner, facts->accepted.uid))
        return;
    json_auto_t *account = account_of(facts);
    struct cgroup_usage usage;
    put_text(account, "waiting", reports_wait_reason(step));
    if (!facts->result_us && cgroup_read_usage(step->id, &usage, &(struct err){ 0 }) == 0)
        account_add_usage(account, facts, &usage);
    insert(question->accounts, account);
}

static void search_memory(struct question *question)
{
    for (const struct job *job = job_first(); job; job = job_next(job))
        for (const struct step *step = job->steps; step; step = step->next)
            if (json_array_size(question->accounts) < MAX_STEPS_IN_ANSWER)
                add_step(question, step);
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

static void add_scripts(json_t *reply, const struct question *question)
{
    const json_t *last =
        json_array_get(question->accounts, json_array_size(question->accounts) - 1);
    const struct job *job = job_find((uint32_t)number_in(last, "job"));
    const struct run *run = job ? run_last(&job->local) : NULL;
    json_t *scripts = put_array(reply, "scripts");
    if (!run || !may_know_of(question->search.owner, run->state.name.uid))
        return;
    add_script(scripts, "prolog", &job->scripts.prolog);
    add_script(scripts, "epilog", &job->scripts.epilog);
}

/* `gap` says why the answer may lack steps. Another's job and no job get the same words. */
static json_t *reply_to(const struct question *question, const char *gap, size_t omitted)
{
    if (!json_array_size(question->accounts) && gap)
        return refusal_of("busy", "job %s is not in memory, and %s", question->job, gap);
    if (!json_array_size(question->accounts))
        return refusal_of("not_found",
                          "%s has no record of job %s%s; `drover why --cluster %s` asks the nodes "
                          "that it ran on",
                          node.name, question->job,
                          question->search.any_owner ? "" : " among yours", question->job);
    json_t *reply = json_object();
    put_text(reply, "node", node.name);
    job_answer_add(reply, question->accounts, !question->search.query.one_step && !gap && !omitted);
    add_scripts(reply, question);
    put(reply, "steps", json_incref(question->accounts));
    put_number(reply, "omitted", omitted);
    put_text(reply, "incomplete", gap);
    return reply;
}

static void answer(struct question *question, const char *gap, size_t omitted)
{
    job_answer_drop_strays(question->accounts);
    json_auto_t *reply = reply_to(question, gap, omitted);
    question->done(question->context, reply);
}

static struct question *question_of(struct inquiry *inquiry)
{
    return CONTAINER_OF(inquiry, struct question, inquiry);
}

static void work(struct inquiry *inquiry)
{
    search_journals(&question_of(inquiry)->search);
}

static void on_searched(struct inquiry *inquiry)
{
    struct question *question = question_of(inquiry);
    const struct search *search = &question->search;
    for (size_t i = 0; i < json_array_size(search->accounts); i++)
        insert(question->accounts, json_array_get(search->accounts, i));
    AUTO_FREE char *gap =
        *search->err.text ? xasprintf("the spool failed: %s", search->err.text) : NULL;
    answer(question, gap, search->omitted);
}

static void on_timeout(struct inquiry *inquiry)
{
    answer(question_of(inquiry), "the spool's disk did not answer in time", 0);
}

static void release(struct inquiry *inquiry)
{
    AUTO_FREE struct question *question = question_of(inquiry);
    json_decref(question->accounts);
    json_decref(question->search.accounts);
    free(question->job);
}

static struct inquiry_queue queue = { .worker = WORKER_HISTORY,
                                      .work = work,
                                      .answer = on_searched,
                                      .time_out = on_timeout,
                                      .release = release };

void why_ask(const char *job, uid_t asker, why_done *done, void *context)
{
    struct query query;
    if (!job || !query_parse(job, &query)) {
        json_auto_t *refusal = refusal_of("bad_request", QUERY_REFUSAL, job ?: "");
        done(context, refusal);
        return;
    }
    struct question *question = NEW(struct question);
    *question = (struct question){
        .done = done,
        .context = context,
        .job = xstrdup(job),
        .accounts = json_array(),
        .search = { .query = query,
                    .any_owner = is_privileged(asker),
                    .owner = asker,
                    .most = MAX_STEPS_IN_ANSWER },
    };
    search_memory(question);
    double timeout = json_array_size(question->accounts) ? TIMEOUT_WITH_AN_ANSWER : TIMEOUT_WITHOUT;
    timeout = MAX(0, timeout - worker_status(queue.worker).busy_seconds);
    inquiry_start(&queue, &question->inquiry, timeout, is_privileged(asker));
}

static void reply_to_client(void *client, json_t *reply)
{
    client_reply(client, reply);
}

void command_why(struct client *client, json_t *request)
{
    why_ask(string_in(request, "job"), client->uid, reply_to_client, client);
}
