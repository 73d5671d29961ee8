/* `drover why`, for people: the job, its first cause and what to do; then each step. */
#include "cli/chart.h"
#include "cli/show.h"
#include "common/alloc.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

static const struct verdict_look {
    const char *name, *text;
    enum colour colour;
} looks[] = {
    { "completed", "completed", GREEN },      { "running", "running", GREEN },
    { "oom", "out of memory", RED },          { "timeout", "timed out", YELLOW },
    { "cancelled", "cancelled", YELLOW },     { "launch_failed", "failed to launch", RED },
    { "signaled", "ended by a signal", RED },
};

static struct verdict_look look_of(const char *verdict)
{
    for (size_t i = 0; i < COUNT_OF(looks); i++)
        if (strcmp(looks[i].name, verdict) == 0)
            return looks[i];
    return (struct verdict_look){ verdict, verdict, RED };
}

static void finish_headline(const json_t *step, bool requeued, const char *verdict)
{
    struct verdict_look look = look_of(verdict);
    if (*text_in(step, "name"))
        printf(" (%s)", text_in(step, "name"));
    if (requeued)
        printf(", run %" PRIu64, count_in(step, "restart") + 1);
    printf(": ");
    paint(look.colour, "%s", look.text);
    putchar('\n');
}

static void show_headline(const json_t *step, bool requeued)
{
    paint(BOLD, "step %s.%s", text_job(step).text, text_in(step, "step"));
    finish_headline(step, requeued, text_in(step, "verdict"));
}

static void show_times(const json_t *step)
{
    double start = real_in(step, has(step, "started") ? "started" : "accepted");
    if (has(step, "ended"))
        row("when", PLAIN, "from %s, for %s", text_moment(start).text,
            text_duration(real_in(step, "ended") - start).text);
    else
        row("when", PLAIN, "since %s, %s ago", text_moment(start).text,
            text_duration((double)time(NULL) - start).text);
}

static void show_victims(const json_t *step)
{
    const json_t *victims = json_object_get(step, "victims");
    size_t count = json_array_size(victims);
    for (size_t i = 0; i < count; i++) {
        const json_t *victim = json_array_get(victims, i);
        row(i ? "" : "killed", RED, "%s  %s", text_moment(real_in(victim, "time")).text,
            text_in(victim, "text"));
    }
    if (count && count_in(step, "oom_kills") > count)
        row("", RED, "and %" PRIu64 " more", count_in(step, "oom_kills") - count);
}

static void show_fill(const json_t *step)
{
    static const struct {
        const char *key, *text;
    } parts[] = { { "anonymous_bytes", "anonymous" },
                  { "shared_bytes", "tmpfs and shared memory" },
                  { "cache_bytes", "page cache" },
                  { "kernel_bytes", "the kernel's" } };
    const json_t *fill = json_object_get(step, "at_oom"), *process;
    const char *label = "filled by";
    size_t i;
    for (i = 0; i < COUNT_OF(parts); i++)
        if (count_in(fill, parts[i].key) > count_in(fill, "limit_bytes") / 100) {
            row(label, PLAIN, "%s %s", text_size(count_in(fill, parts[i].key)).text, parts[i].text);
            label = "";
        }
    json_array_foreach(json_object_get(step, "largest"), i, process)
        row(i ? "" : "largest", PLAIN, "%s (pid %" PRIu64 ", %s resident)",
            text_in(process, "comm"), count_in(process, "pid"),
            text_size(count_in(process, "resident_bytes")).text);
}

static bool did_the_same(const json_t *a, const json_t *b)
{
    static const char *const keys[] = { "comm", "state", "waits_in" };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(text_in(a, keys[i]), text_in(b, keys[i])) != 0)
            return false;
    return true;
}

/* Among many ranks, the one that differs is the one to look at. */
static void show_stop(const json_t *step)
{
    const json_t *tasks = json_object_get(step, "at_stop"), *task;
    size_t i;
    json_array_foreach(tasks, i, task) {
        size_t earlier = 0, alike = 0;
        for (size_t j = 0; j < json_array_size(tasks); j++)
            *(j < i ? &earlier : &alike) += did_the_same(task, json_array_get(tasks, j));
        AUTO_FREE char *others =
            alike > 1 ? xasprintf("; so did %zu more", alike - 1) : xstrdup("");
        if (!earlier)
            row(i ? "" : "at the stop", PLAIN, "task %" PRIu64 ": %s%s", count_in(task, "task"),
                text_in(task, "text"), others);
    }
    json_array_foreach(json_object_get(step, "unkillable"), i, task)
        row(i ? "" : "unkillable", RED, "%s", text_in(task, "text"));
}

static void show_memory(const json_t *step)
{
    uint64_t limit = count_in(step, "limit_bytes"), peak = count_in(step, "peak_bytes");
    uint64_t resident = count_in(step, "peak_resident_bytes");
    AUTO_FREE char *bound =
        limit ? xasprintf("the limit of %s was %s", text_size(limit).text,
                          flag_in(step, "reached_limit") ? "reached" : "not reached")
              : xstrdup("there is no limit");
    if (has(step, "memory_bytes"))
        row("now", PLAIN, "%s with page cache, %s without",
            text_size(count_in(step, "memory_bytes")).text,
            text_size(count_in(step, "resident_bytes")).text);
    if (peak && resident)
        row("peak", PLAIN, "%s with page cache, %s without; %s", text_size(peak).text,
            text_size(MIN(resident, peak)).text, bound);
    else if (peak)
        row("peak", PLAIN, "%s with page cache; %s", text_size(peak).text, bound);
    else if (resident)
        row("peak", PLAIN, "%s without page cache; %s", text_size(resident).text, bound);
    if (real_in(step, "stalled_seconds") >= 0.05)
        row("stalled", YELLOW, "%s, waiting for memory",
            text_duration(real_in(step, "stalled_seconds")).text);
    show_chart(step);
}

static void show_gpu(const json_t *gpu)
{
    AUTO_FREE char *label = xasprintf("GPU %" PRIu64, count_in(gpu, "gpu"));
    AUTO_FREE char *card = xasprintf(" of its %s", size_in(gpu, "memory_bytes").text);
    AUTO_FREE char *load = xasprintf(", and %.0f%% busy on average", real_in(gpu, "mean_percent"));
    if (has(gpu, "peak_bytes"))
        row(label, PLAIN, "%s%s at the peak%s", size_in(gpu, "peak_bytes").text,
            has(gpu, "memory_bytes") ? card : "", has(gpu, "mean_percent") ? load : "");
}

static void show_gpus(const json_t *step)
{
    size_t i;
    const json_t *each;
    json_array_foreach(json_object_get(step, "gpus"), i, each)
        show_gpu(each);
    if (has(step, "energy_joules"))
        row("energy", PLAIN, "%" PRIu64 " J", count_in(step, "energy_joules"));
}

static void show_gpu_errors(const json_t *step)
{
    size_t i;
    const json_t *error;
    json_array_foreach(json_object_get(step, "gpu_errors"), i, error)
        row(i ? "" : "GPU error", RED, "%s  %s", text_moment(real_in(error, "time")).text,
            text_in(error, "text"));
}

static void show_evidence(const json_t *step)
{
    static const struct {
        const char *name, *text;
    } sources[] = {
        { "shepherd", "was collected by the step's shepherd" },
        { "daemon", "was collected by the daemon, in place of the shepherd" },
        { "witness", "was recorded in the kernel by the BPF witness" },
        { "lost", "could not be collected" },
    };
    const char *label = "evidence";
    uint64_t kills = count_in(step, "oom_kills"), tasks = count_in(step, "tasks");
    if (kills) {
        row(label, PLAIN, "the kernel's oom_kill counter for its cgroup rose to %" PRIu64, kills);
        label = "";
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        uint64_t count = count_in(json_object_get(step, "status_from"), sources[i].name);
        if (!count)
            continue;
        if (count == tasks)
            row(label, PLAIN, "the exit status %s", sources[i].text);
        else
            row(label, PLAIN, "the exit status of %" PRIu64 " of %" PRIu64 " tasks %s", count,
                tasks, sources[i].text);
        label = "";
    }
}

static void show_incidents(const json_t *step)
{
    const json_t *incidents = json_object_get(step, "incidents");
    for (size_t i = 0; i < json_array_size(incidents); i++) {
        const json_t *incident = json_array_get(incidents, i);
        row(i ? "" : "incidents", YELLOW, "%s  %s", text_moment(real_in(incident, "time")).text,
            text_in(incident, "text"));
    }
}

static void show_step(const json_t *step, bool requeued)
{
    show_headline(step, requeued);
    row("what", PLAIN, "%s", text_in(step, "summary"));
    show_times(step);
    show_victims(step);
    show_gpu_errors(step);
    show_fill(step);
    show_stop(step);
    show_memory(step);
    show_gpus(step);
    show_evidence(step);
    show_incidents(step);
    row("Slurm", has(step, "delivered") ? PLAIN : YELLOW, "%s", text_in(step, "delivery_text"));
    row("waiting", YELLOW, "%s", text_in(step, "waiting"));
}

static void show_scripts(const json_t *reply)
{
    size_t i;
    const json_t *script;
    json_array_foreach(json_object_get(reply, "scripts"), i, script)
        row(text_in(script, "script"), YELLOW, "it still runs on %s, for %s so far",
            text_in(script, "nodes"), text_duration(real_in(script, "seconds")).text);
}

/* `steps` has one for each node or, folded, for each group of nodes. */
static void show_job(const json_t *reply, const json_t *steps, uint64_t restart)
{
    const json_t *cause = json_object_get(reply, "cause"), *named = NULL, *step;
    size_t i;
    json_array_foreach(steps, i, step)
        if (count_in(step, "restart") == restart &&
            (!named || strcmp(text_in(step, "step"), "batch") == 0))
            named = step;
    paint(BOLD, "job %s", text_job(named).text);
    finish_headline(named, restart, text_in(reply, "verdict"));
    if (has(reply, "cause"))
        row("cause", look_of(text_in(cause, "verdict")).colour, "step %s on %s: %s",
            text_in(cause, "step"), text_in(cause, "node"), text_in(cause, "text"));
    if (has(reply, "peak_bytes"))
        row("peak", PLAIN, "%s with page cache, on %s",
            text_size(count_in(reply, "peak_bytes")).text,
            has(reply, "node") ? text_in(reply, "node") : "the node that used most");
    if (count_in(reply, "idle_gpus"))
        row("idle", YELLOW, "%" PRIu64 " of its %" PRIu64 " GPUs did no work in any sample",
            count_in(reply, "idle_gpus"), count_in(reply, "gpu_count"));
    show_scripts(reply);
    row("next", BOLD, "%s", text_in(reply, "advice"));
}

static void show_run(const json_t *reply, const json_t *steps, uint64_t restart, bool requeued)
{
    size_t i;
    const json_t *step;
    json_array_foreach(steps, i, step) {
        if (count_in(step, "restart") != restart)
            continue;
        putchar('\n');
        if (!has(reply, "folded")) {
            show_step(step, requeued);
            continue;
        }
        show_headline(step, requeued);
        row("nodes", PLAIN, "%s", text_in(step, "nodes"));
        row("what", PLAIN, "%s", text_in(step, "summary"));
        show_gpu_errors(step);
    }
}

/* The highest restart count under `bound`; or `bound` if there is none. */
static uint64_t run_before(const json_t *steps, uint64_t bound)
{
    uint64_t found = bound;
    size_t i;
    const json_t *step;
    json_array_foreach(steps, i, step) {
        uint64_t restart = count_in(step, "restart");
        if (restart < bound && (found == bound || restart > found))
            found = restart;
    }
    return found;
}

static void show_gaps(const json_t *reply)
{
    size_t i;
    const json_t *gap;
    if (count_in(reply, "omitted"))
        printf("\n%" PRIu64 " earlier steps are left out; ask for one as JOB.STEP.\n",
               count_in(reply, "omitted"));
    if (has(reply, "incomplete"))
        paint(YELLOW, "\nEarlier steps and runs may be missing: %s.\n",
              text_in(reply, "incomplete"));
    json_array_foreach(json_object_get(reply, "gaps"), i, gap)
        paint(YELLOW, "\nThe cause may lie on %s: %s.\n", text_in(gap, "nodes"),
              text_in(gap, has(gap, "error") ? "error" : "incomplete"));
}

void show_why(const json_t *reply)
{
    const json_t *steps = json_object_get(reply, has(reply, "folded") ? "folded" : "steps");
    uint64_t newest = run_before(steps, UINT64_MAX);
    show_job(reply, steps, newest);
    for (uint64_t run = newest, last = UINT64_MAX; run != last; run = run_before(steps, run)) {
        show_run(reply, steps, run, newest);
        last = run;
    }
    show_gaps(reply);
}
