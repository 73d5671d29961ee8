#include "slurmd/gres/bind.h"

#include "common/alloc.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>

enum {
    ACCEL_CLOSEST_GPU = 0x2,
    ACCEL_CLOSEST_NIC = 0x8,
};

static bool skip(const char **text, const char *prefix)
{
    bool found = strncasecmp(*text, prefix, strlen(prefix)) == 0;
    *text += found ? strlen(prefix) : 0;
    return found;
}

/* One that is too large becomes the largest. */
static bool take_number(const char **text, int base, uint64_t *number)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, base);
    *text = end;
    return true;
}

/* "0*2,1": a value for each task in turn, starting over at the end. */
static bool parse_values(const char *text, uint64_t *values, uint32_t task_count)
{
    uint32_t filled = 0;
    do {
        uint64_t value, repeats = 1;
        if (!take_number(&text, 0, &value) ||
            (skip(&text, "*") && !take_number(&text, 10, &repeats)))
            return false;
        for (repeats = MAX(repeats, 1); repeats && filled < task_count; repeats--)
            values[filled++] = value;
    } while (skip(&text, ",") && *text);
    for (uint32_t i = filled; i < task_count; i++)
        values[i] = values[i - filled];
    return !*text;
}

static bool parse_method(struct gres_binding *binding, const char *text, uint32_t task_count)
{
    static const struct {
        const char *word;
        enum bind_method method;
    } methods[] = { { "none", BIND_NONE },      { "closest", BIND_CLOSEST },
                    { "single:", BIND_SINGLE }, { "per_task:", BIND_PER_TASK },
                    { "map_gpu:", BIND_MAP },   { "map:", BIND_MAP },
                    { "mask_gpu:", BIND_MASK }, { "mask:", BIND_MASK } };
    binding->verbose = skip(&text, "verbose");
    if (binding->verbose && !skip(&text, ","))
        return !*text;
    size_t found = 0;
    while (found < COUNT_OF(methods) && !skip(&text, methods[found].word))
        found++;
    if (found == COUNT_OF(methods))
        return false;

    binding->method = methods[found].method;
    if (binding->method == BIND_MAP || binding->method == BIND_MASK) {
        binding->values = xcalloc(task_count, sizeof *binding->values);
        return parse_values(text, binding->values, task_count);
    }
    if (binding->method == BIND_SINGLE)
        return take_number(&text, 0, &binding->number) && binding->number && !*text;
    if (binding->method != BIND_PER_TASK)
        return !*text;
    /* srun 22.05 passes on --gpus-per-task=TYPE:N as it is, and that binds nothing. */
    if (!text_to_number(text, UINT32_MAX, &binding->number) || !binding->number)
        binding->method = BIND_NONE;
    return true;
}

/* "gpu:closest", and in newer releases "gres/gpu:closest+gres/nic:none". */
int gres_binding_parse(struct gres_binding *binding, const char *name, const char *text,
                       uint16_t accel_flags, uint32_t task_count, struct err *err)
{
    *binding = (struct gres_binding){ BIND_NONE };
    if ((accel_flags & ACCEL_CLOSEST_GPU && strcmp(name, "gpu") == 0) ||
        (accel_flags & ACCEL_CLOSEST_NIC && strcmp(name, "nic") == 0))
        binding->method = BIND_CLOSEST;
    if (binding->method || !text)
        return 0;
    if (strlen(text) > BIND_LONGEST_TEXT)
        return err_set(err, 0, "--gpu-bind is longer than %s", text_size(BIND_LONGEST_TEXT).text);
    AUTO_FREE char *parts = xstrdup(text);
    const char *part;
    for (char *rest = parts; (part = strsep(&rest, "+;"));) {
        skip(&part, "gres/");
        if (!skip(&part, name) || !skip(&part, ":"))
            continue;
        if (parse_method(binding, part, task_count))
            return 0;
        free(TAKE(binding->values));
        return err_set(err, 0, "cannot bind %s by '%.80s'", name, part);
    }
    return 0;
}

static bool is_picked(const struct gres_binding *binding, uint32_t task, uint32_t position,
                      uint32_t number)
{
    if (binding->method == BIND_PER_TASK)
        return position / binding->number == task;
    if (binding->method == BIND_MAP)
        return binding->values[task] == number;
    return number < 64 && binding->values[task] >> number & 1;
}

static struct units near_units(const struct gres_distributor *distributor)
{
    struct units near = { 0 };
    for (uint32_t i = 0; i < distributor->step.count; i++)
        if (distributor->nearness[i] != NEAR_NOT)
            units_add(&near, distributor->step.items[i]);
    return near;
}

/* The nearest unit that can take another task. If all are full, tasks get units round-robin. */
static uint32_t nearest_with_room(struct gres_distributor *distributor, uint32_t task)
{
    uint32_t best = task % distributor->step.count;
    enum nearness best_nearness = NEAR_NOT;
    for (uint32_t i = 0; i < distributor->step.count; i++) {
        enum nearness nearness = MAX(distributor->nearness[i], NEAR_UNKNOWN);
        if (distributor->tasks_of[i] < distributor->binding.number && nearness > best_nearness) {
            best = i;
            best_nearness = nearness;
        }
    }
    distributor->tasks_of[best]++;
    return distributor->step.items[best];
}

static struct units pick_single(struct gres_distributor *distributor, uint32_t task)
{
    struct units picked = { 0 }, near = near_units(distributor);
    if (distributor->release >= V23_02)
        units_add(&picked, nearest_with_room(distributor, task));
    else if (near.count)
        units_add(&picked, near.items[task / distributor->binding.number % near.count]);
    return picked;
}

static struct units marked_units(const struct gres_distributor *distributor, const bool *marks)
{
    struct units marked = { 0 };
    for (uint32_t i = 0; i < distributor->step.count; i++)
        if (marks[i])
            units_add(&marked, distributor->step.items[i]);
    return marked;
}

/* Units that no task has yet: the near ones, and then any. */
static struct units pick_free(struct gres_distributor *distributor)
{
    bool taken[GRES_MAX_FILES] = { 0 };
    uint64_t needed = distributor->binding.number;
    for (int any = 0; any <= 1; any++)
        for (uint32_t i = 0; needed && i < distributor->step.count; i++)
            if (!distributor->tasks_of[i] && (any || distributor->nearness[i] != NEAR_NOT)) {
                taken[i] = true;
                distributor->tasks_of[i]++;
                needed--;
            }
    return marked_units(distributor, taken);
}

/* From one unit if any has enough, and else from several; each time from near ones first. */
static struct units pick_shares(struct gres_distributor *distributor)
{
    bool taken[GRES_MAX_FILES] = { 0 };
    uint64_t needed = distributor->binding.number;
    for (int round = 0; round < 4; round++)
        for (uint32_t i = 0; needed && i < distributor->step.count; i++) {
            uint64_t part = MIN(distributor->shares_left[i], needed);
            if ((round < 2 && part < needed) ||
                (round % 2 == 0 && distributor->nearness[i] == NEAR_NOT))
                continue;
            taken[i] |= part > 0;
            distributor->shares_left[i] -= part;
            needed -= part;
        }
    return marked_units(distributor, taken);
}

struct units gres_distributor_pick(struct gres_distributor *distributor, uint32_t task)
{
    const struct gres_binding *binding = &distributor->binding;
    const struct units *step = &distributor->step;
    if (binding->method == BIND_NONE)
        return *step;
    if (binding->method == BIND_PER_TASK && distributor->has_shares)
        return pick_shares(distributor);
    if (binding->method == BIND_CLOSEST)
        return near_units(distributor);
    if (binding->method == BIND_SINGLE)
        return pick_single(distributor, task);
    if (binding->method == BIND_PER_TASK && distributor->release >= V23_11)
        return pick_free(distributor);
    struct units picked = { 0 };
    for (uint32_t i = 0; i < step->count; i++)
        if (is_picked(binding, task, i, distributor->relative ? i : step->items[i]))
            units_add(&picked, step->items[i]);
    return picked;
}
