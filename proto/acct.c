/* The accounting block: its table, and its translation to and from plain figures. */
#include "proto/tables.h"

#include <string.h>

#define OWNER struct tres
static const struct field tres_fields[] = {
    { FIELD(allocated_seconds) },
    { FIELD(count) },
    { FIELD(id) },
    { FIELD(name) },
    { FIELD(type) },
    { END_OF_TABLE },
};
const struct wire_type wire_tres = WIRE_RECORD(tres_fields);
#undef OWNER

#define OWNER struct acct
static const struct field acct_fields[] = {
    { FIELD(user_seconds) },
    { FIELD(user_micros) },
    { FIELD(system_seconds) },
    { FIELD(system_micros) },
    { FIELD(cpu_frequency) },
    { FIELD(energy_joules) },
    { ARRAY(tres_ids) },
    { FIELD_AS(tres, &wire_tres), .shape = SHAPE_LIST },
    { ARRAY(in.max), .length = AT(tres_ids.count) },
    { ARRAY(in.max_node), .length = AT(tres_ids.count) },
    { ARRAY(in.max_task), .length = AT(tres_ids.count) },
    { ARRAY(in.min), .length = AT(tres_ids.count) },
    { ARRAY(in.min_node), .length = AT(tres_ids.count) },
    { ARRAY(in.min_task), .length = AT(tres_ids.count) },
    { ARRAY(in.total), .length = AT(tres_ids.count) },
    { ARRAY(out.max), .length = AT(tres_ids.count) },
    { ARRAY(out.max_node), .length = AT(tres_ids.count) },
    { ARRAY(out.max_task), .length = AT(tres_ids.count) },
    { ARRAY(out.min), .length = AT(tres_ids.count) },
    { ARRAY(out.min_node), .length = AT(tres_ids.count) },
    { ARRAY(out.min_task), .length = AT(tres_ids.count) },
    { ARRAY(out.total), .length = AT(tres_ids.count) },
    { END_OF_TABLE },
};
const struct wire_type wire_acct = WIRE_RECORD(acct_fields);
#undef OWNER

#define MICROS 1000000

enum tres_id {
    TRES_CPU = 1,
    TRES_MEMORY = 2,
    TRES_ENERGY = 3,
    TRES_DISK = 6,
    TRES_VIRTUAL_MEMORY = 7,
    TRES_PAGES = 8,
    TRES_LAST_ORDERED_BY_ID = 9,
};

static const struct {
    enum tres_id id;
    bool out;
    const char *gres; /* in place of an id, which is the site's */
} places[ACCT_MEASURES] = {
    [ACCT_CPU_MILLIS] = { TRES_CPU },
    [ACCT_RSS_BYTES] = { TRES_MEMORY },
    [ACCT_VIRTUAL_BYTES] = { TRES_VIRTUAL_MEMORY },
    [ACCT_MAJOR_FAULTS] = { TRES_PAGES },
    [ACCT_READ_BYTES] = { TRES_DISK },
    [ACCT_WRITTEN_BYTES] = { TRES_DISK, .out = true },
    [ACCT_GPU_BYTES] = { .gres = "gpumem" },
    [ACCT_GPU_PERCENT] = { .gres = "gpuutil" },
    [ACCT_JOULES] = { TRES_ENERGY },
    [ACCT_WATTS] = { TRES_ENERGY, .out = true },
};

static void merge_spread(struct acct_spread *into, const struct acct_spread *from)
{
    if (!from->known)
        return;
    if (!into->known) {
        *into = *from;
        return;
    }
    if (from->max > into->max) {
        into->max = from->max;
        into->max_node = from->max_node;
        into->max_task = from->max_task;
    }
    if (from->min < into->min) {
        into->min = from->min;
        into->min_node = from->min_node;
        into->min_task = from->min_task;
    }
    into->total += from->total;
}

void acct_add_task(struct acct_figures *figures, enum acct_measure measure, uint64_t value,
                   uint32_t node, uint32_t task)
{
    struct acct_spread one = { true, value, value, value, node, task, node, task };
    merge_spread(&figures->of[measure], &one);
}

void acct_merge(struct acct_figures *into, const struct acct_figures *from)
{
    into->user_micros += from->user_micros;
    into->system_micros += from->system_micros;
    into->lacks_energy |= from->lacks_energy;
    for (size_t measure = 0; measure < ACCT_MEASURES; measure++)
        merge_spread(&into->of[measure], &from->of[measure]);
}

static int compare_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

/* The order of the controller's arrays: Slurm's own TRES by id, then a site's by name. */
static int compare_tres(const void *left, const void *right)
{
    const struct tres *a = left, *b = right;
    int order = 0;
    if (a->id > TRES_LAST_ORDERED_BY_ID && b->id > TRES_LAST_ORDERED_BY_ID) {
        order = compare_text(a->type, b->type);
        if (order == 0)
            order = compare_text(a->name, b->name);
    }
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

static void make_columns(struct acct *acct, struct acct_columns *columns)
{
    struct u64s *all[] = { &columns->max,  &columns->max_node, &columns->max_task,
                           &columns->min,  &columns->min_node, &columns->min_task,
                           &columns->total };
    uint32_t count = acct->tres_ids.count;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        *all[i] = (struct u64s){ count, arena_alloc(acct, count, sizeof(uint64_t)) };
        for (uint32_t slot = 0; slot < count; slot++)
            all[i]->items[slot] = INFINITE64;
    }
}

static ssize_t find_slot(const struct acct *acct, const struct tres_list *tres,
                         enum acct_measure measure)
{
    uint32_t id = places[measure].id;
    for (uint32_t i = 0; !id && i < tres->count; i++)
        if (compare_text(tres->items[i].type, "gres") == 0 &&
            compare_text(tres->items[i].name, places[measure].gres) == 0)
            id = tres->items[i].id;
    for (uint32_t slot = 0; id && slot < acct->tres_ids.count; slot++)
        if (acct->tres_ids.items[slot] == id)
            return slot;
    return -1;
}

static void put_spread(struct acct *acct, enum acct_measure measure,
                       const struct acct_spread *spread)
{
    struct acct_columns *columns = places[measure].out ? &acct->out : &acct->in;
    ssize_t slot = find_slot(acct, &acct->tres, measure);
    if (slot < 0 || !spread->known)
        return;
    columns->max.items[slot] = spread->max;
    columns->max_node.items[slot] = spread->max_node;
    columns->max_task.items[slot] = spread->max_task;
    columns->min.items[slot] = spread->min;
    columns->min_node.items[slot] = spread->min_node;
    columns->min_task.items[slot] = spread->min_task;
    columns->total.items[slot] = spread->total;
}

static struct acct_spread get_spread(const struct acct *acct, const struct tres_list *tres,
                                     enum acct_measure measure)
{
    const struct acct_columns *columns = places[measure].out ? &acct->out : &acct->in;
    ssize_t slot = find_slot(acct, tres, measure);
    if (slot < 0 || columns->max.items[slot] == INFINITE64)
        return (struct acct_spread){ .known = false };
    return (struct acct_spread){
        .known = true,
        .max = columns->max.items[slot],
        .max_node = columns->max_node.items[slot],
        .max_task = columns->max_task.items[slot],
        .min = columns->min.items[slot],
        .min_node = columns->min_node.items[slot],
        .min_task = columns->min_task.items[slot],
        .total = columns->total.items[slot],
    };
}

struct acct *acct_from_figures(const struct acct_figures *figures, const struct tres_list *tres)
{
    uint32_t count = tres->count;
    if (count == 0)
        return NULL;
    struct acct *acct = arena_new(sizeof *acct);
    *acct = (struct acct){
        .user_seconds = figures->user_micros / MICROS,
        .user_micros = figures->user_micros % MICROS,
        .system_seconds = figures->system_micros / MICROS,
        .system_micros = figures->system_micros % MICROS,
        .energy_joules = figures->lacks_energy ? NO_VAL64 : figures->of[ACCT_JOULES].total,
        .tres_ids = { count, arena_alloc(acct, count, sizeof(uint32_t)) },
        .tres = { count, arena_alloc(acct, count, sizeof(struct tres)) },
    };
    memcpy(acct->tres.items, tres->items, count * sizeof(struct tres));
    qsort(acct->tres.items, count, sizeof(struct tres), compare_tres);
    for (uint32_t slot = 0; slot < count; slot++)
        acct->tres_ids.items[slot] = acct->tres.items[slot].id;

    make_columns(acct, &acct->in);
    make_columns(acct, &acct->out);
    for (size_t measure = 0; measure < ACCT_MEASURES; measure++)
        if (!figures->lacks_energy || places[measure].id != TRES_ENERGY)
            put_spread(acct, measure, &figures->of[measure]);
    return acct;
}

struct acct_figures acct_to_figures(const struct acct *acct, const struct tres_list *tres)
{
    struct acct_figures figures = { 0 };
    if (!acct)
        return figures;
    figures.user_micros = acct->user_seconds * MICROS + acct->user_micros;
    figures.system_micros = acct->system_seconds * MICROS + acct->system_micros;
    for (size_t measure = 0; measure < ACCT_MEASURES; measure++)
        figures.of[measure] = get_spread(acct, tres, measure);
    figures.lacks_energy = acct->energy_joules == NO_VAL64;
    return figures;
}
