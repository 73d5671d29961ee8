/* `drover jobs`, for people: one line for each run of a job, the newest last. */
#include "cli/show.h"

#include <inttypes.h>
#include <pwd.h>

static struct phrase user_of(const json_t *job)
{
    struct phrase user;
    const struct passwd *entry = getpwuid(count_in(job, "uid"));
    if (entry)
        text_escape(user.text, sizeof user.text, entry->pw_name);
    else
        snprintf(user.text, sizeof user.text, "%" PRIu64, count_in(job, "uid"));
    return user;
}

static struct phrase percentage(bool is_known, double share)
{
    struct phrase text = { "-" };
    if (is_known)
        snprintf(text.text, sizeof text.text, "%.0f%%", 100 * share);
    return text;
}

static const char GPU_COLUMNS[] = "%9s %9s %5s ";

static void show_gpus(const json_t *job)
{
    struct phrase idle = { "-" };
    if (has(job, "idle_gpus"))
        snprintf(idle.text, sizeof idle.text, "%" PRIu64 "/%" PRIu64, count_in(job, "idle_gpus"),
                 count_in(job, "gpu_count"));
    printf(GPU_COLUMNS, size_in(job, "gpu_peak_bytes").text, size_in(job, "gpu_memory_bytes").text,
           idle.text);
}

static void show_job(const json_t *job, double now, bool with_gpus)
{
    double began = real_in(job, "accepted"), limit = real_in(job, "limit_bytes");
    bool has_share = limit && has(job, "peak_bytes");
    printf("%-12s %-10s %-19s %11s %-13s %9s %9s %4s %4s ", text_job(job).text, user_of(job).text,
           text_moment(began).text, text_duration((real_in(job, "ended") ?: now) - began).text,
           text_in(job, "verdict"), size_in(job, "peak_bytes").text,
           size_in(job, "limit_bytes").text,
           percentage(has_share, has_share ? real_in(job, "peak_bytes") / limit : 0).text,
           percentage(has(job, "cpu_efficiency"), real_in(job, "cpu_efficiency")).text);
    if (with_gpus)
        show_gpus(job);
    printf(" %s\n", text_in(job, "name"));
}

static void show_heading(bool with_gpus)
{
    paint(BOLD, "%-12s %-10s %-19s %11s %-13s %9s %9s %4s %4s ", "JOB", "USER", "START", "TIME",
          "VERDICT", "PEAK", "LIMIT", "MEM", "CPU");
    if (with_gpus)
        paint(BOLD, GPU_COLUMNS, "GPU PEAK", "CARD", "IDLE");
    paint(BOLD, " NAME\n");
}

void show_jobs(const json_t *reply)
{
    const json_t *jobs = json_object_get(reply, "jobs");
    bool with_gpus = false;
    for (size_t i = 0; i < json_array_size(jobs); i++)
        with_gpus |= has(json_array_get(jobs, i), "gpu_count");
    if (json_array_size(jobs))
        show_heading(with_gpus);
    else
        printf("%s has no record of such jobs.\n", text_in(reply, "node"));
    for (size_t i = json_array_size(jobs); i-- > 0;)
        show_job(json_array_get(jobs, i), real_in(reply, "time"), with_gpus);
    if (flag_in(reply, "more"))
        printf("These are the latest %zu; --limit shows more.\n", json_array_size(jobs));
    if (has(reply, "incomplete"))
        paint(YELLOW, "Some may be missing: %s.\n", text_in(reply, "incomplete"));
}
