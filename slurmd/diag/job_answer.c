#include "slurmd/diag/job_answer.h"

#include "slurmd/diag/account_gpus.h"
#include "slurmd/diag/wording.h"

static const double CLOCK_SKEW = 300; /* between nodes; MUNGE allows about as much */

static bool is_script(const json_t *account)
{
    return string_is(account, "step", "batch");
}

static bool ended_before(const json_t *account, double time)
{
    return number_in(account, "ended") && number_in(account, "ended") < time;
}

/* A job has one user, its restart count only rises, and each run begins with its script. */
static bool is_of_earlier_job(const json_t *account, const json_t *later)
{
    double restart = number_in(account, "restart"), its_restart = number_in(later, "restart");
    bool is_one_clock = json_object_get(account, "node") == json_object_get(later, "node");
    return number_in(account, "job") == number_in(later, "job") &&
           ended_before(account, number_in(later, "accepted") - (is_one_clock ? 0 : CLOCK_SKEW)) &&
           (number_in(account, "uid") != number_in(later, "uid") || restart > its_restart ||
            (restart == its_restart && is_script(later)));
}

static bool is_stray(const json_t *account, const json_t *scripts, const json_t *latest)
{
    size_t i;
    const json_t *script;
    json_array_foreach(scripts, i, script)
        if (is_of_earlier_job(account, script))
            return true;
    return is_of_earlier_job(account, latest);
}

void job_answer_drop_strays(json_t *accounts)
{
    json_auto_t *scripts = json_array(), *all = json_copy(accounts);
    json_t *account, *latest = NULL;
    size_t i;
    json_array_foreach(all, i, account) {
        if (is_script(account))
            json_array_append(scripts, account);
        if (number_in(account, "accepted") >= number_in(latest, "accepted"))
            latest = account;
    }
    json_array_clear(accounts);
    json_array_foreach(all, i, account)
        if (!is_stray(account, scripts, latest))
            json_array_append(accounts, account);
}

static json_t *newest_run(const json_t *accounts)
{
    json_t *run = json_array(), *account;
    double newest = 0;
    size_t i;
    json_array_foreach(accounts, i, account)
        newest = MAX(newest, number_in(account, "restart"));
    json_array_foreach(accounts, i, account)
        if (number_in(account, "restart") == newest)
            json_array_append(run, account);
    return run;
}

static bool has_completed(const json_t *account)
{
    return string_is(account, "verdict", "completed");
}

static bool is_same_step(const json_t *a, const json_t *b)
{
    return json_equal(json_object_get(a, "step"), json_object_get(b, "step"));
}

/* The script, or else the last step: how it ended is how the job did, as far as a node knows. */
static const json_t *lead_of(const json_t *run)
{
    const json_t *lead = NULL, *account;
    size_t i;
    json_array_foreach(run, i, account) {
        if (is_script(account))
            return account;
        if (!lead || string_is(lead, "step", "extern") ||
            (!string_is(account, "step", "extern") &&
             number_in(account, "accepted") > number_in(lead, "accepted")))
            lead = account;
    }
    json_array_foreach(run, i, account)
        if (is_same_step(account, lead) &&
            (has_completed(lead) || string_is(account, "verdict", "running")))
            lead = account;
    return lead;
}

static bool was_stopped(const json_t *account)
{
    return string_is(account, "verdict", "cancelled") || string_is(account, "verdict", "timeout");
}

static bool was_ended_from_outside(const json_t *account)
{
    return was_stopped(account) || string_is(account, "verdict", "orphaned");
}

/* When something first went wrong in the step by itself; 0 if nothing did. */
static double failed_at(const json_t *account)
{
    bool is_lost =
        string_is(account, "verdict", "launch_failed") || string_is(account, "verdict", "orphaned");
    double first = number_in(json_object_get(account, "first_failure"), "time");
    return first ?: is_lost ? number_in(account, "ended") : 0;
}

/* When the last step began that has completed on all its nodes. */
static double last_success(const json_t *run)
{
    json_auto_t *others = json_object();
    double last = 0;
    size_t i;
    const json_t *account;
    json_array_foreach(run, i, account)
        if (!has_completed(account))
            put_flag(others, string_in(account, "step") ?: "", true);
    json_array_foreach(run, i, account)
        if (!json_object_get(others, string_in(account, "step") ?: ""))
            last = MAX(last, number_in(account, "accepted"));
    return last;
}

/* It had ended before something else ended the script, or it failed only of the job's stop. */
static bool is_beside_the_end(const json_t *lead, const json_t *account)
{
    double end = number_in(lead, "stopped") ?: number_in(lead, "ended");
    bool may_be_for_a_task = !is_script(lead) && string_is(lead, "stop_reason", "cancel");
    if (!was_ended_from_outside(lead) || may_be_for_a_task)
        return false;
    return (was_stopped(lead) && failed_at(account) >= end) ||
           (account != lead && ended_before(account, end));
}

/* The step that has the first cause, or NULL if all went well. A stop counts only by itself. */
static const json_t *find_culprit(const json_t *run, const json_t *lead)
{
    const json_t *first = NULL, *account;
    double success = last_success(run);
    size_t i;
    json_array_foreach(run, i, account)
        if (failed_at(account) && (!first || failed_at(account) < failed_at(first)) &&
            !ended_before(account, success) && !is_beside_the_end(lead, account))
            first = account;
    return first ?: was_stopped(lead) ? lead : NULL;
}

static json_t *cause_in(const json_t *account, const char *node)
{
    const json_t *failure = json_object_get(account, "first_failure");
    const json_t *source = json_is_object(failure) ? failure : account;
    json_t *cause = json_object();
    put(cause, "node", json_string(string_in(account, "node") ?: node));
    copy_member(cause, account, "step");
    copy_member(cause, account, "restart");
    copy_member(cause, failure, "task");
    copy_member(cause, source, "verdict");
    copy_member(cause, source, "exit_code");
    copy_member(cause, source, "signal");
    copy_member(cause, failure, "sender");
    put(cause, "time", json_real(failed_at(account) ?: number_in(account, "stopped")));
    put(cause, "text", json_string(string_in(failure, "text") ?: string_in(account, "summary")));
    return cause;
}

/* A step that a lost node ran may have needed more than any other. */
static uint64_t peak_of(const json_t *run, bool *is_known)
{
    uint64_t peak = 0;
    size_t i;
    const json_t *account;
    json_array_foreach(run, i, account) {
        peak = MAX(peak, (uint64_t)number_in(account, "job_peak_bytes"));
        *is_known &= number_in(account, "job_peak_bytes") > 0;
    }
    return peak;
}

static json_t *advice_on_success(const json_t *run, const json_t *lead, uint64_t peak)
{
    size_t i;
    const json_t *account;
    json_array_foreach(run, i, account)
        if (!has_completed(account) && !string_is(account, "step", "extern"))
            return NULL;
    json_array_foreach(run, i, account)
        if (json_is_true(json_object_get(account, "reached_limit")))
            return json_incref(json_object_get(account, "advice"));
    AUTO_FREE char *advice =
        is_script(lead) && has_completed(lead)
            ? wording_less_memory(peak, (uint64_t)number_in(lead, "limit_bytes"),
                                  !string_in(lead, "node"))
            : NULL;
    return json_string(advice);
}

void job_answer_add(json_t *reply, const json_t *accounts, bool is_whole)
{
    json_auto_t *run = newest_run(accounts);
    const json_t *lead = lead_of(run), *culprit = find_culprit(run, lead);
    json_t *cause = culprit ? cause_in(culprit, string_in(reply, "node")) : NULL;
    bool has_own_fate = !culprit || string_is(lead, "verdict", "running") ||
                        (is_script(lead) && (was_ended_from_outside(lead) || has_completed(lead)));
    job_add_gpus(reply, run, is_whole);
    uint64_t peak = peak_of(run, &is_whole);
    copy_member(reply, has_own_fate ? lead : cause, "verdict");
    put(reply, "cause", cause);
    put_known(reply, "peak_bytes", peak);
    if (culprit)
        copy_member(reply, string_is(lead, "delivery", "held") ? lead : culprit, "advice");
    else
        put(reply, "advice", advice_on_success(run, lead, is_whole ? peak : 0));
}
