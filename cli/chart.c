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

/* A column shows the highest of its samples, or the last one before it if it has none. */
static void fill_columns(const json_t *samples, double start, double span, struct column *columns)
{
    size_t next = 0;
    struct column last = { 0 };
    for (int x = 0; x < WIDTH; x++) {
        double until = start + span * (x + 1) / WIDTH;
        struct column highest = { 0 };
        size_t first = next;
        for (const json_t *sample; (sample = json_array_get(samples, next)); next++) {
            if (x < WIDTH - 1 && seconds_in(sample, "time") > until)
                break;
            last = (struct column){ count_in(sample, "memory_bytes"),
                                    count_in(sample, "resident_bytes") };
            highest.memory = MAX(highest.memory, last.memory);
            highest.resident = MAX(highest.resident, last.resident);
        }
        columns[x] = next > first ? highest : last;
    }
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
    size_t count = json_array_size(samples);
    if (count < FEWEST_SAMPLES)
        return;
    double start = seconds_in(json_array_get(samples, 0), "time");
    double span = seconds_in(json_array_get(samples, count - 1), "time") - start;
    struct column columns[WIDTH];
    fill_columns(samples, start, span, columns);

    uint64_t top = 0, limit = count_in(step, "limit_bytes");
    for (int x = 0; x < WIDTH; x++)
        top = MAX(top, MAX(columns[x].memory, columns[x].resident));
    if (!top)
        return;
    if (top > limit / 2) /* far below the limit, that scale would flatten the shape */
        top = MAX(top, limit);
    for (int level = HEIGHT; level > 0; level--)
        show_level(columns, top, level);
    printf("  %10s  over %s; # is resident, . is page cache\n", "", text_duration(span).text);
}
