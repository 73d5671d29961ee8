#include "slurmd/diag/search.h"

#include "common/alloc.h"
#include "slurmd/diag/account.h"
#include "slurmd/diag/journals.h"
#include "stepd/shared/journal.h"

struct candidates {
    const struct search *search;
    struct step_id *ids;
    size_t count;
};

/* A job id can be used again, and by another user. */
static bool matches(const struct search *search, const struct accepted *accepted)
{
    return query_matches(&search->query, accepted) &&
           (search->any_owner || accepted->uid == search->owner);
}

static void consider(const struct journal_entry *entry, void *context)
{
    struct candidates *found = context;
    struct accepted accepted;
    if (!query_may_match(&found->search->query, entry->id) ||
        !journal_read_acceptance(entry->dir, entry->name, &accepted) ||
        !matches(found->search, &accepted))
        return;
    found->ids = xreallocarray(found->ids, found->count + 1, sizeof entry->id);
    found->ids[found->count++] = entry->id;
}

/* Scripts first, since they lead the answer; then the newest run. */
static int latest_first(const void *left, const void *right)
{
    const struct step_id *a = left, *b = right;
    if ((a->step == STEP_BATCH) != (b->step == STEP_BATCH))
        return b->step == STEP_BATCH ? 1 : -1;
    if (a->restart != b->restart)
        return a->restart < b->restart ? 1 : -1;
    if (a->step != b->step)
        return a->step < b->step ? 1 : -1;
    return (a->job < b->job) - (a->job > b->job);
}

static void read_step(struct search *search, struct step_id id)
{
    for (enum journal_folder folder = 0; folder < JOURNAL_FOLDERS; folder++) {
        AUTO_FACTS struct facts facts = { 0 };
        AUTO_FREE char *path = journals_path(folder, id);
        struct err err;
        if (journal_read(path, &facts, &err) < 0)
            search->err = err;
        else if (facts.accepted_us && matches(search, &facts.accepted))
            json_array_append_new(search->accounts, account_of(&facts));
    }
}

void search_journals(struct search *search)
{
    struct candidates found = { search };
    /* Far quicker than to parse every name. A task of an array may have any job id. */
    AUTO_FREE char *prefix = search->query.array_task == NOT_IN_ARRAY
                                 ? xasprintf("%u_", search->query.job)
                                 : xstrdup("");
    search->accounts = json_array();
    journals_walk(prefix, consider, &found, &search->err);
    if (found.count)
        qsort(found.ids, found.count, sizeof *found.ids, latest_first);
    for (size_t i = 0; i < found.count; i++)
        if (i < search->most)
            read_step(search, found.ids[i]);
        else
            search->omitted++;
    free(found.ids);
}
