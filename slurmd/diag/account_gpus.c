#include "slurmd/diag/account_gpus.h"

#include "common/alloc.h"

enum {
    LEAST_SAMPLES = 3 /* to call a GPU idle */
};

enum blame {
    BLAME_UNKNOWN,
    BLAME_PROGRAM,
    BLAME_CARD, /* or its driver */
};

struct xid {
    uint32_t code;
    enum blame blame;
    const char *text;
};

static struct xid look_up(uint32_t code)
{
    static const struct xid xids[] = {
        { 13, BLAME_PROGRAM, "an illegal instruction or address" },
        { 31, BLAME_PROGRAM, "an access to memory that is not mapped" },
        { 43, BLAME_PROGRAM, "it stopped the work of a program that had faulted" },
        { 45, BLAME_UNKNOWN, "it cleaned up after a kill or an earlier error" },
        { 48, BLAME_CARD, "a double-bit error in its memory" },
        { 61, BLAME_CARD, "a warning from its microcontroller" },
        { 62, BLAME_CARD, "its microcontroller halted" },
        { 63, BLAME_CARD, "it set aside failing memory" },
        { 64, BLAME_CARD, "it could not set aside failing memory" },
        { 68, BLAME_PROGRAM, "an exception in the video decoder" },
        { 74, BLAME_CARD, "an NVLink error" },
        { 79, BLAME_CARD, "it fell off the bus" },
        { 92, BLAME_CARD, "many single-bit errors in its memory" },
        { 94, BLAME_CARD, "an error in its memory, which was contained" },
        { 95, BLAME_CARD, "an error in its memory, which was not contained" },
        { 119, BLAME_CARD, "its firmware did not answer" },
        { 120, BLAME_CARD, "an error in its firmware" },
        { 140, BLAME_CARD, "an error in its memory, from which it did not recover" },
    };
    for (size_t i = 0; i < COUNT_OF(xids); i++)
        if (xids[i].code == code)
            return xids[i];
    return (struct xid){ code, BLAME_UNKNOWN, "see NVIDIA's list of Xid errors" };
}

static void add_error(json_t *entry, const struct facts *facts, const struct record *record)
{
    static const char *const names[] = { "unknown", "program", "card" };
    static const char *const verdicts[] = { "", "; most often a fault of the program",
                                            "; a fault of the card" };
    const struct gpu_held *gpu = &facts->gpus[record->gpu_error.gpu].held;
    struct xid xid = look_up(record->gpu_error.xid);
    bool may_be_anothers = gpu->is_shared && xid.blame == BLAME_PROGRAM;
    AUTO_FREE char *text =
        xasprintf("GPU %u reported Xid %u: %s%s%s", gpu->number, xid.code, xid.text,
                  verdicts[xid.blame], may_be_anothers ? ", or of one that shares the GPU" : "");
    put_time(entry, "time", record->time_us);
    put_number(entry, "gpu", gpu->number);
    put_number(entry, "xid", xid.code);
    put_text(entry, "fault", names[xid.blame]);
    put_text(entry, "text", text);
}

/* Where the load is not known, as on a MIG device, to hold memory is to use it. */
static bool was_used(const struct gpu_use *use)
{
    return use->percent_sum || (use->load_samples < use->samples && use->peak);
}

json_t *account_of_gpu(const struct gpu_facts *gpu)
{
    json_t *entry = json_object();
    const struct gpu_use *use = &gpu->sampled;
    put_number(entry, "gpu", gpu->held.number);
    put_text(entry, "id", gpu->held.id);
    put_text(entry, "type", gpu->held.type);
    put_flag(entry, "shared", gpu->held.is_shared);
    put_known(entry, "memory_bytes", gpu->held.memory);
    put_number(entry, "samples", use->samples);
    put(entry, "peak_bytes", use->samples ? json_integer((json_int_t)use->peak) : NULL);
    put(entry, "mean_percent",
        use->load_samples ? json_real((double)use->percent_sum / use->load_samples) : NULL);
    put(entry, "used", use->samples ? json_boolean(was_used(use)) : NULL);
    return entry;
}

void account_add_gpus(json_t *account, const struct facts *facts)
{
    json_t *gpus = put_array(account, "gpus"), *errors = put_array(account, "gpu_errors");
    for (uint32_t i = 0; i < facts->gpu_count; i++)
        json_array_append_new(gpus, account_of_gpu(&facts->gpus[i]));
    struct record_cursor cursor = { facts->log, facts->log_size };
    for (struct record record; facts->gpu_error_count && records_next(&cursor, &record);)
        if (record.type == RECORD_GPU_ERROR)
            add_error(append_object(errors), facts, &record);
    put(account, "energy_joules",
        facts_know_energy(facts) ? json_integer((json_int_t)facts->energy.joules) : NULL);
}

const char *gpu_errors_advice(const struct facts *facts)
{
    enum blame worst = BLAME_UNKNOWN;
    for (uint32_t i = 0; i < facts->gpu_error_count; i++) {
        const struct gpu_error *error = &facts->gpu_errors[i];
        enum blame blame = look_up(error->xid).blame;
        if (blame == BLAME_CARD || !facts->gpus[error->gpu].held.is_shared)
            worst = MAX(worst, blame);
    }
    if (worst == BLAME_CARD)
        return "A GPU failed while it ran, which is the node's fault and not the job's. Run it "
               "again, and tell the node's administrator.";
    if (worst == BLAME_PROGRAM)
        return "A GPU reported an error that programs most often cause. compute-sanitizer can "
               "find where.";
    return NULL;
}

/* One GPU, over all the steps that had it. */
static void tally(json_t *tallies, const json_t *account, const json_t *gpu)
{
    const char *id = string_in(gpu, "id") ?: "";
    AUTO_FREE char *key = xasprintf("%s %s", string_in(account, "node") ?: "", id);
    json_t *sum = json_object_get(tallies, key) ?: put_object(tallies, key);
    /* A step that fell between two samples may have used it. */
    bool was_seen = number_in(gpu, "samples") || string_is(account, "step", "extern");
    if (!was_seen || json_is_true(json_object_get(gpu, "used")))
        put_flag(sum, "may_be_used", true);
    put_number(sum, "samples", (uint64_t)MAX(number_in(sum, "samples"), number_in(gpu, "samples")));
}

void job_add_gpus(json_t *reply, const json_t *run, bool has_all_steps)
{
    json_auto_t *tallies = json_object();
    const json_t *account, *gpu, *fullest = NULL;
    size_t i, j, idle = 0;
    json_array_foreach(run, i, account) {
        json_array_foreach(json_object_get(account, "gpus"), j, gpu) {
            tally(tallies, account, gpu);
            if (number_in(gpu, "samples") &&
                (!fullest || number_in(gpu, "peak_bytes") > number_in(fullest, "peak_bytes")))
                fullest = gpu;
        }
    }
    const char *key;
    json_object_foreach(tallies, key, gpu)
        idle += number_in(gpu, "samples") >= LEAST_SAMPLES && !json_object_get(gpu, "may_be_used");
    put_known(reply, "gpu_count", json_object_size(tallies));
    put(reply, "idle_gpus", fullest && has_all_steps ? json_integer((json_int_t)idle) : NULL);
    put(reply, "gpu_peak_bytes", json_incref(json_object_get(fullest, "peak_bytes")));
    put(reply, "gpu_memory_bytes", json_incref(json_object_get(fullest, "memory_bytes")));
}
