#include "slurmd/cluster/merge.h"

#include "proto/hostlist.h"
#include "slurmd/diag/job_answer.h"

/* Puts the node of `source` into the group of those that have the same values for `keys`. */
static void join_group(json_t *groups, const json_t *source, const char *const *keys)
{
    json_auto_t *likeness = json_object();
    for (; *keys; keys++)
        copy_member(likeness, source, *keys);
    AUTO_FREE char *name = to_json_line(likeness);
    if (!json_object_get(groups, name)) {
        put_array(likeness, "nodes");
        json_object_set(groups, name, likeness);
    }
    json_array_append(json_object_get(json_object_get(groups, name), "nodes"),
                      json_object_get(source, "node"));
}

/* In the order in which they were begun, each with its nodes as a host list. */
static json_t *list_groups(json_t *groups)
{
    json_t *list = json_array(), *group, *name;
    const char *key;
    size_t i;
    json_object_foreach(groups, key, group) {
        AUTO_STRV struct strv names = { 0 };
        json_array_foreach(json_object_get(group, "nodes"), i, name)
            strv_add(&names, json_string_value(name));
        AUTO_FREE char *nodes = hostlist_compress(names.items, names.count);
        put(group, "nodes", json_string(nodes));
        json_array_append(list, group);
    }
    return list;
}

static json_t *fold_steps(const json_t *accounts)
{
    static const char *const keys[] = { "job",  "array_job", "array_task", "restart",    "step",
                                        "name", "verdict",   "summary",    "gpu_errors", NULL };
    json_auto_t *groups = json_object();
    size_t i;
    const json_t *account;
    json_array_foreach(accounts, i, account)
        join_group(groups, account, keys);
    return list_groups(groups);
}

/* A node that ran no step of the job, or none that the user may see, leaves no gap. */
static json_t *fold_gaps(const json_t *entries)
{
    json_auto_t *groups = json_object();
    size_t i;
    const json_t *entry;
    json_array_foreach(entries, i, entry)
        if (string_in(entry, "error") ? !string_is(entry, "code", "not_found")
                                      : string_in(entry, "incomplete") != NULL)
            join_group(groups, entry, (const char *const[]){ "error", "incomplete", NULL });
    return list_groups(groups);
}

/* Each kind has the time of the node on which it has run longest. */
static json_t *fold_scripts(const json_t *entries)
{
    json_auto_t *groups = json_object(), *longest = json_object();
    size_t i, j;
    json_t *entry, *script;
    json_array_foreach(entries, i, entry)
        json_array_foreach(json_object_get(entry, "scripts"), j, script) {
            json_auto_t *source = json_copy(script);
            const char *kind = string_in(script, "script") ?: "";
            copy_member(source, entry, "node");
            join_group(groups, source, (const char *const[]){ "script", NULL });
            if (number_in(script, "seconds") > number_in(longest, kind))
                put(longest, kind, json_real(number_in(script, "seconds")));
        }
    json_t *list = list_groups(groups);
    json_array_foreach(list, i, script)
        put(script, "seconds", json_real(number_in(longest, string_in(script, "script") ?: "")));
    return list;
}

static json_t *refuse(const char *job, const json_t *gaps)
{
    const json_t *gap = json_array_get(gaps, 0);
    if (!gap)
        return refusal_of("not_found", "no node of job %s has a record of it that you may see",
                          job);
    return refusal_of("busy", "no node has told of job %s; %s: %s", job, string_in(gap, "nodes"),
                      string_in(gap, "error") ?: "it has no steps");
}

json_t *merge_answers(const char *job, bool is_one_step, json_t *entries)
{
    json_auto_t *accounts = json_array(), *gaps = fold_gaps(entries);
    json_t *entry, *account;
    size_t i, j;
    uint64_t omitted = 0;
    json_array_foreach(entries, i, entry) {
        omitted = MAX(omitted, (uint64_t)number_in(entry, "omitted"));
        json_array_foreach(json_object_get(entry, "steps"), j, account) {
            json_object_set(account, "node", json_object_get(entry, "node"));
            json_array_append(accounts, account);
        }
        if (string_is(entry, "code", "not_found")) {
            json_object_del(entry, "error");
            json_object_del(entry, "code");
            put_array(entry, "steps");
        }
    }
    job_answer_drop_strays(accounts);
    if (!json_array_size(accounts))
        return refuse(job, gaps);
    json_t *reply = json_object();
    job_answer_add(reply, accounts, !is_one_step && !omitted && !json_array_size(gaps));
    put(reply, "scripts", fold_scripts(entries));
    put(reply, "folded", fold_steps(accounts));
    put(reply, "gaps", json_incref(gaps));
    put_number(reply, "omitted", omitted);
    put(reply, "nodes", json_incref(entries));
    return reply;
}
