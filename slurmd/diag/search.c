#include "slurmd/diag/search.h"

#include "common/alloc.h"
#include "slurmd/diag/account.h"
#include "stepd/shared/journal.h"

#include <fcntl.h>

/* In this order, a journal that is retired meanwhile is not missed. */
static const char *const folders[] = { "journal", "history" };

struct candidates {
    struct step_id *ids;
    size_t count;
};

/* A job id can be used again, and by another user. */
static bool matches(const struct search *search, const struct accepted *accepted)
{
    return query_matches(&search->query, accepted) &&
           (search->any_owner || accepted->uid == search->owner);
}

static bool is_wanted(const struct search *search, int folder, const char *name)
{
    struct accepted accepted;
    return journal_read_acceptance(folder, name, &accepted) && matches(search, &accepted);
}

static void list_folder(struct search *search, const char *name, struct candidates *found)
{
    AUTO_FREE char *path = xasprintf("%s/%s", search->spool_dir, name);
    AUTO_CLOSEDIR DIR *dir = opendir(path);
    if (!dir) {
        err_fill(&search->err, errno, "read %s", path);
        return;
    }
    struct step_id id;
    /* Far quicker than to parse every name. A task of an array may have any job id. */
    AUTO_FREE char *prefix = search->query.array_task == NOT_IN_ARRAY
                                 ? xasprintf("%u_", search->query.job)
                                 : xstrdup("");
    for (struct dirent *entry; (entry = readdir(dir));) {
        if (!text_starts_with(entry->d_name, prefix) || !step_id_parse(entry->d_name, &id) ||
            !query_may_match(&search->query, id) || !is_wanted(search, dirfd(dir), entry->d_name))
            continue;
        found->ids = xreallocarray(found->ids, found->count + 1, sizeof id);
        found->ids[found->count++] = id;
    }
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
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FACTS struct facts facts = { 0 };
        AUTO_FREE char *path =
            xasprintf("%s/%s/%s", search->spool_dir, folders[i], step_id_name(id).text);
        struct err err;
        if (journal_read(path, &facts, &err) < 0)
            search->err = err;
        else if (facts.accepted_us && matches(search, &facts.accepted))
            json_array_append_new(search->accounts, account_of(&facts));
    }
}

void search_journals(struct search *search)
{
    struct candidates found = { 0 };
    search->accounts = json_array();
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        list_folder(search, folders[i], &found);
    if (found.count)
        qsort(found.ids, found.count, sizeof *found.ids, latest_first);
    for (size_t i = 0; i < found.count; i++)
        if (i < search->most)
            read_step(search, found.ids[i]);
        else
            search->omitted++;
    free(found.ids);
}
