#include "cli/chart.h"

#include "cli/show.h"

enum {
    WIDTH = 48,
    HEIGHT = 5,
    FEWEST_SAMPLES = 3,
};

struct column {
    uint64_t memory, resident;
};

struct period {
    double start, end;
};

/* A journal can have its samples out of order. */
static struct period period_of(const json_t *samples)
{
    double first = real_in(json_array_get(samples, 0), "time");
    struct period period = { first, first };
    for (size_t i = 1; i < json_array_size(samples); i++) {
        double time = real_in(json_array_get(samples, i), "time");
        period = (struct period){ MIN(period.start, time), MAX(period.end, time) };
    }
    return period;
}

/* A column shows the highest of its samples, or the column before it if it has none. */
static void fill_columns(const json_t *samples, struct period period, struct column *columns)
{
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        double share = (real_in(sample, "time") - period.start) / (period.end - period.start);
        struct column *column = &columns[(int)(share * (WIDTH - 1))];
        column->resident = MAX(column->resident, count_in(sample, "resident_bytes"));
        column->memory = MAX(column->memory, count_in(sample, "memory_bytes"));
    }
    for (int x = 1; x < WIDTH; x++)
        if (!columns[x].memory && !columns[x].resident)
            columns[x] = columns[x - 1];
}

static void show_level(const struct column *columns, uint64_t top, int level)
{
    char cells[WIDTH + 1] = "";
    uint64_t middle = top / HEIGHT * level - top / HEIGHT / 2;
    uint64_t least = level == 1 ? 1 : middle;
    for (int x = 0; x < WIDTH; x++)
        if (columns[x].memory >= least || columns[x].resident >= least)
            cells[x] = columns[x].resident >= least ? '#' : '.';
        else
            cells[x] = ' ';
    printf("  %10s |%s|\n", level == HEIGHT ? text_size(top).text : "", cells);
}

void show_chart(const json_t *step)
{
    const json_t *samples = json_object_get(step, "samples");
    struct period period = period_of(samples);
    if (json_array_size(samples) < FEWEST_SAMPLES || period.end <= period.start)
        return;
    struct column columns[WIDTH] = { 0 };
    fill_columns(samples, period, columns);

    uint64_t top = 0, limit = count_in(step, "limit_bytes");
    for (int x = 0; x < WIDTH; x++)
        top = MAX(top, MAX(columns[x].memory, columns[x].resident));
    if (!top)
        return;
    if (top > limit / 2) /* far below the limit, that scale would flatten the shape */
        top = MAX(top, limit);
    for (int level = HEIGHT; level > 0; level--)
        show_level(columns, top, level);
    printf("  %10s  over %s; # is resident, . is page cache\n", "",
           text_duration(period.end - period.start).text);
}
