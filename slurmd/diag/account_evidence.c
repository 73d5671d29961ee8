#include "slurmd/diag/account_evidence.h"

#include "slurmd/diag/wording.h"

json_t *account_of_sender(const struct sender *sender)
{
    static const char *const kinds[] = { NULL, "process", "itself", "kernel" };
    if (!sender || !sender->kind || sender->kind >= COUNT_OF(kinds))
        return NULL;
    json_t *object = json_object();
    bool is_process = sender->kind != SENDER_KERNEL;
    put_text(object, "kind", kinds[sender->kind]);
    put_known(object, "pid", is_process ? sender->pid : 0);
    put_text(object, "comm", is_process ? sender->comm : NULL);
    put(object, "uid", is_process ? json_integer(sender->uid) : NULL);
    return object;
}

static void add_process(json_t *object, const struct facts *facts, const struct snapshot *snapshot)
{
    const struct process_snapshot *process = &snapshot->process;
    AUTO_FREE char *text = wording_process(process);
    if (snapshot->occasion == AT_STOP)
        put_number(object, "task", facts_rank_of(facts, snapshot->task));
    put_number(object, "pid", process->pid);
    put_text(object, "comm", process->comm);
    put_text(object, "state", (char[]){ (char)process->state, '\0' });
    put_text(object, "waits_in", *process->waits_in ? process->waits_in : NULL);
    put_number(object, "resident_bytes", process->resident);
    put_text(object, "text", text);
}

/* The kill frees the victim's memory before anyone can look, so that is what is missing. */
static json_t *account_of_fill(const struct memory_fill *fill)
{
    if (!fill->limit)
        return NULL;
    json_t *object = json_object();
    uint64_t others = fill->shared + fill->cache + fill->kernel;
    put_number(object, "limit_bytes", fill->limit);
    put_number(object, "anonymous_bytes", fill->limit - MIN(others, fill->limit));
    put_number(object, "shared_bytes", fill->shared);
    put_number(object, "cache_bytes", fill->cache);
    put_number(object, "kernel_bytes", fill->kernel);
    return object;
}

void account_add_evidence(json_t *account, const struct facts *facts)
{
    json_t *lists[OCCASION_END] = { [AT_STOP] = put_array(account, "at_stop"),
                                    [AT_OOM_KILL] = put_array(account, "largest"),
                                    [AT_UNKILLABLE] = put_array(account, "unkillable") };
    put(account, "at_oom", account_of_fill(&facts->fill));
    struct record_cursor cursor = { facts->log, facts->log_size };
    for (struct record record; records_next(&cursor, &record);)
        if (record.type == RECORD_SNAPSHOT)
            add_process(append_object(lists[record.snapshot.occasion]), facts, &record.snapshot);
}
