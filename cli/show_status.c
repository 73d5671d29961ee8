/* `drover status`, for people: what the node depends on, then what it runs. */
#include "cli/show.h"
#include "common/alloc.h"

#include <inttypes.h>

static struct phrase age_of(const json_t *status, const json_t *object, const char *key)
{
    return text_duration(real_in(status, "time") - real_in(object, key));
}

static void show_part(const json_t *status, const char *key, const char *label, const char *fine)
{
    const json_t *part = json_object_get(status, key);
    if (has(part, "trouble"))
        row(label, RED, "%s", text_in(part, "trouble"));
    else
        row(label, PLAIN, "%s", fine);
}

static void show_controller(const json_t *status)
{
    const json_t *controller = json_object_get(status, "controller");
    const char *name = text_in(controller, "name");
    AUTO_FREE char *fine = has(controller, "last_heard")
                               ? xasprintf("%s, last heard %s ago", name,
                                           age_of(status, controller, "last_heard").text)
                               : xasprintf("%s, not heard from yet", name);
    show_part(status, "controller", "controller", fine);
}

static void show_witness(const json_t *status)
{
    if (flag_in(status, "witness"))
        row("witness", PLAIN, "loaded");
    else if (flag_in(status, "witness_of_exits"))
        row("witness", YELLOW, "loaded for exit statuses only, so OOM victims have no names");
    else if (flag_in(status, "witness_of_victims"))
        row("witness", YELLOW, "loaded for OOM victims only, so a crash can lose an exit status");
    else
        row("witness", YELLOW,
            "not loaded, so OOM victims have no names, and a crash can lose an exit status");
}

static void show_outbox(const json_t *status)
{
    const json_t *outbox = json_object_get(status, "outbox");
    const json_t *oldest = json_object_get(outbox, "oldest");
    if (!has(outbox, "oldest")) {
        row("outbox", PLAIN, "empty");
        return;
    }
    AUTO_FREE char *whose =
        has(oldest, "job") ? xasprintf(" of job %s", text_job(oldest).text) : xstrdup("");
    row("outbox", YELLOW, "%" PRIu64 " waiting; the oldest, for %s, is the %s%s",
        count_in(outbox, "pending"), age_of(status, oldest, "posted").text,
        text_in(oldest, "subject"), whose);
}

static void show_lanes(const json_t *status)
{
    const json_t *lanes = json_object_get(status, "lanes");
    size_t busy = 0;
    for (size_t i = 0; i < json_array_size(lanes); i++) {
        const json_t *lane = json_array_get(lanes, i);
        if (count_in(lane, "waiting"))
            row(busy++ ? "" : "lanes", PLAIN, "%s has %" PRIu64 " to do, and is %s into the first",
                text_in(lane, "name"), count_in(lane, "waiting"),
                text_duration(real_in(lane, "busy_seconds")).text);
    }
    if (!busy)
        row("lanes", PLAIN, "all %zu are idle", json_array_size(lanes));
}

static void show_auth_failures(const json_t *status)
{
    const json_t *failures = json_object_get(status, "auth_failures");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        row(i ? "" : "refused", YELLOW, "%" PRIu64 " from %s, the last %s ago: %s",
            count_in(failure, "count"), text_in(failure, "peer"),
            age_of(status, failure, "last").text, text_in(failure, "detail"));
    }
}

static void show_steps(const json_t *status)
{
    const json_t *steps = json_object_get(status, "steps");
    if (!json_array_size(steps)) {
        puts("No steps are running.");
        return;
    }
    paint(BOLD, "%-12s %-7s %-7s %-9s %11s %9s %9s %9s %4s  %s", "JOB", "STEP", "UID", "STATE",
          "TIME", "RESIDENT", "+CACHE", "LIMIT", "OOM", "NAME");
    putchar('\n');
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        printf("%-12s %-7s %-7" PRIu64 " %-9s %11s %9s %9s %9s %4" PRIu64 "  %s\n",
               text_job(step).text, text_in(step, "step"), count_in(step, "uid"),
               text_in(step, "state"), age_of(status, step, "accepted").text,
               size_in(step, "resident_bytes").text, size_in(step, "memory_bytes").text,
               size_in(step, "limit_bytes").text, count_in(step, "oom_kills"),
               text_in(step, "name"));
    }
}

void show_status(const json_t *status)
{
    paint(BOLD, "%s", text_in(status, "node"));
    printf(": drover %s, pid %" PRIu64 ", up %s, cgroup v%" PRIu64 "\n", text_in(status, "version"),
           count_in(status, "pid"), age_of(status, status, "started").text,
           count_in(status, "cgroup_version"));
    show_controller(status);
    show_part(status, "munge", "MUNGE", "ok");
    show_part(status, "disk", "disk", "ok");
    show_part(status, "names", "names", "");
    show_part(status, "gpus", "GPUs", "");
    show_witness(status);
    show_outbox(status);
    show_lanes(status);
    show_auth_failures(status);
    putchar('\n');
    show_steps(status);
}
