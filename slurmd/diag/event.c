#include "slurmd/diag/event.h"

#include "cgroup/cgroup.h"
#include "common/alloc.h"
#include "common/log.h"
#include "stepd/shared/record.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *name;
    const char *reason_key; /* what `reason` is called, if the type has one */
    enum log_level level;
} types[EVENT_TYPE_END] = {
    { "unknown", NULL, LEVEL_INFO },
    [EVENT_START] = { "start", NULL, LEVEL_INFO },
    [EVENT_END] = { "end", "verdict", LEVEL_INFO },
    [EVENT_OOM_KILL] = { "oom_kill", "cause", LEVEL_WARNING },
    [EVENT_ADOPTION] = { "adoption", "kind", LEVEL_WARNING },
    [EVENT_INCIDENT] = { "incident", "kind", LEVEL_WARNING },
    [EVENT_ORPHAN] = { "orphan", NULL, LEVEL_WARNING },
    [EVENT_AUTH_FAILURE] = { "auth_failure", "kind", LEVEL_WARNING },
    [EVENT_DAEMON_START] = { "daemon_start", NULL, LEVEL_INFO },
};

enum event_type event_type_parse(const char *name)
{
    for (enum event_type type = EVENT_START; type < EVENT_TYPE_END; type++)
        if (strcmp(types[type].name, name) == 0)
            return type;
    return 0;
}

static void add_particulars(json_t *object, const struct event *event)
{
    switch (event->type) {
    case EVENT_START:
    case EVENT_DAEMON_START:
        put_number(object, "pid", event->pid);
        break;
    case EVENT_END:
        put_status(object, event->status);
        put_number(object, "oom_kills", event->count);
        put_known(object, "peak_bytes", event->peak);
        put_known(object, "limit_bytes", event->limit);
        put(object, "cpu_seconds",
            event->measured & MEASURED_CPU ? json_real((double)event->cpu_us / 1e6) : NULL);
        break;
    case EVENT_OOM_KILL:
        put_known(object, "pid", event->pid);
        put_text(object, "comm", event->pid ? event->name : NULL);
        put_known(object, "resident_bytes", event->resident);
        put_known(object, "limit_bytes", event->limit);
        break;
    case EVENT_AUTH_FAILURE:
        put_text(object, "peer", event->name);
        put_number(object, "count", event->count);
        break;
    default:
        break;
    }
}

json_t *event_to_json(const struct event *event)
{
    json_t *object = json_object();
    put_number(object, "seq", event->seq);
    put_time(object, "time", event->time_us);
    put_text(object, "type", types[event->type].name);
    put_known(object, "job", event->id.job);
    if (event->id.job) {
        put_text(object, "step", step_label(event->id.step).text);
        put_number(object, "restart", event->id.restart);
        put_number(object, "uid", event->uid);
    }
    if (event->id.job && event->array_task != NOT_IN_ARRAY) {
        put_number(object, "array_job", event->array_job);
        put_number(object, "array_task", event->array_task);
    }
    if (types[event->type].reason_key)
        put_text(object, types[event->type].reason_key, event->reason);
    add_particulars(object, event);
    put_text(object, "text", event->text);
    return object;
}

/* No field holds a user's text, so what follows the last "[" can be trusted. */
void event_log(const struct event *event)
{
    const char *name = types[event->type].name, *key = types[event->type].reason_key;
    AUTO_FREE char *reason = key ? xasprintf(" %s=%s", key, event->reason) : xstrdup("");
    if (event->id.job)
        log_at(types[event->type].level,
               "%s: %s [event=%s seq=%" PRIu64 " job=%u step=%s restart=%u uid=%u%s]",
               step_id_title(event->id).text, event->text, name, event->seq, event->id.job,
               step_label(event->id.step).text, event->id.restart, event->uid, reason);
    else
        log_at(types[event->type].level, "%s [event=%s seq=%" PRIu64 "%s%s%s]", event->text, name,
               event->seq, reason, *event->name ? " peer=" : "", event->name);
}
