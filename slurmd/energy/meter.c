#include "slurmd/energy/meter.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/quota.h"
#include "slurmd/conf/node.h"
#include "slurmd/energy/rapl.h"
#include "slurmd/gpu/monitor.h"

#include <string.h>
#include <time.h>

/* In seconds. A RAPL counter can wrap in 65 s at a kilowatt. */
static const double LONGEST_GAP = 60, RAPL_PERIOD = 20, GPU_PERIOD = 10, SHORTEST_MEAN = 1;

static const double FRESH = 0.001; /* so that one reading serves all steps at a tick */

#define METER_FORMAT "drover meter 1"

struct channel {
    double joules, watts;
    double mark;      /* RAPL's joules at `marked_at` */
    uint32_t counter; /* RAPL's */
    uint32_t unused;
};

/* Times are by the monotonic clock. The file holds this, up to the last channel in use. */
struct meter {
    char format[16];
    uint64_t era, count;
    double began_at, read_at, marked_at;
    struct channel channels[GRES_MAX_FILES];
};

void (*meter_watcher)(void);

/* NULL where the site does not ask for it. A GPU's channel has its number. */
static struct meter *processors, *gpus;
static struct rapl rapl;

static void save(const struct meter *meter, const char *name)
{
    struct err err;
    AUTO_FREE char *path = xasprintf("%s/%s", node.run_dir, name);
    size_t size = offsetof(struct meter, channels) + meter->count * sizeof *meter->channels;
    if (file_replace(path, meter, size, &err) < 0)
        log_sparingly(LEVEL_WARNING, "energy will not add up across a restart: %s", err.text);
}

static struct meter *load(const char *name)
{
    struct meter *meter = NEW(struct meter);
    size_t size;
    AUTO_FREE char *path = xasprintf("%s/%s", node.run_dir, name);
    AUTO_FREE char *bytes = file_read(AT_FDCWD, path, sizeof *meter, &size, &(struct err){ 0 });
    if (bytes && strcmp(bytes, METER_FORMAT) == 0)
        memcpy(meter, bytes, size);
    meter->count = MIN(meter->count, COUNT_OF(meter->channels));
    return meter;
}

static bool is_current(const struct meter *meter)
{
    return meter->era && monotonic_seconds() < meter->read_at + LONGEST_GAP;
}

/* Returns the seconds since the last reading, or 0 for the first of an era. */
static double begin_reading(struct meter *meter, size_t count)
{
    double now = monotonic_seconds(), last = meter->read_at;
    if (is_current(meter) && meter->count == count) {
        meter->read_at = now;
        return now - last;
    }
    memset(meter->channels, 0, count * sizeof *meter->channels);
    text_copy(meter->format, sizeof meter->format, METER_FORMAT);
    meter->era = wall_clock_us();
    meter->count = count;
    meter->began_at = meter->read_at = meter->marked_at = now;
    return 0;
}

static void read_processors(void)
{
    struct err err;
    struct rapl_counter counters[RAPL_MAX_COUNTERS];
    ssize_t count = processors ? rapl_read(&rapl, counters, &err) : 0;
    if (count < 0)
        log_sparingly(LEVEL_ERROR, "the node's energy is not known: %s", err.text);
    if (count <= 0)
        return;
    double passed = begin_reading(processors, count);
    double since_mark = processors->read_at - processors->marked_at;
    for (ssize_t i = 0; i < count; i++) {
        struct channel *channel = &processors->channels[i];
        uint32_t ticks = counters[i].ticks - channel->counter; /* right across one wrap */
        channel->joules += passed ? ticks * counters[i].joules_per_tick : 0;
        channel->counter = counters[i].ticks;
        if (since_mark < SHORTEST_MEAN)
            continue;
        channel->watts = (channel->joules - channel->mark) / since_mark;
        channel->mark = channel->joules;
        processors->marked_at = processors->read_at;
    }
    save(processors, "processor_energy");
}

static struct {
    struct gpu_call call;
    bool is_under_way;
    size_t known;
    double watts[GRES_MAX_FILES];
} power;

static void take_power(UNUSED struct gpu_call *call, const struct gpu_reading *reading)
{
    const struct gres_kind *kind = conf_gres_kind(&node.conf->gres, "gpu");
    for (size_t i = 0; kind && reading->knows_power && i < kind->unit_count; i++)
        if (kind->units[i].card && strcmp(kind->units[i].card->id, reading->id) == 0) {
            power.watts[i] = reading->watts;
            power.known++;
        }
}

static void on_power_read(UNUSED struct gpu_call *call, const struct gpu_outcome *outcome)
{
    const struct gres_kind *kind = conf_gres_kind(&node.conf->gres, "gpu");
    power.is_under_way = false;
    if (!gpus || !outcome || !kind || !power.known || power.known != kind->unit_count)
        return;
    double passed = begin_reading(gpus, power.known);
    for (size_t i = 0; i < power.known; i++) {
        struct channel *channel = &gpus->channels[i];
        channel->joules += passed * (channel->watts + power.watts[i]) / 2;
        channel->watts = power.watts[i];
    }
    save(gpus, "gpu_energy");
}

static void read_gpus(void)
{
    if (!gpus || power.is_under_way)
        return;
    power.call =
        (struct gpu_call){ GPU_READ_POWER, .take_reading = take_power, .done = on_power_read };
    power.is_under_way = true;
    power.known = 0;
    monitor_call(&power.call);
}

static void on_tick(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    read_processors();
    read_gpus();
    meter_watcher();
}

static void keep_if(bool is_wanted, struct meter **meter, const char *name)
{
    if (is_wanted)
        *meter = *meter ?: load(name);
    else
        free(TAKE(*meter));
}

void meter_renew(void)
{
    static ev_timer tick = { .cb = on_tick };
    const struct conf *conf = node.conf;
    keep_if(conf->rapl_energy, &processors, "processor_energy");
    keep_if(conf->gpu_energy && monitor_is_possible(), &gpus, "gpu_energy");
    monitor_keep(NEEDED_FOR_POWER, gpus);
    double period = gpus ? GPU_PERIOD : RAPL_PERIOD;
    tick.repeat = processors || gpus ? MIN(period, conf->node_energy_period ?: period) : 0;
    ev_timer_again(main_loop(), &tick);
    read_processors();
    read_gpus();
}

/* Away from a reading, the power is taken to be that of the last. */
static bool add_up(struct energy_reading *sum, const struct meter *meter,
                   const struct cpu_mask *chosen, double ago)
{
    if (!meter || (chosen && cpu_mask_is_empty(chosen)))
        return true;
    double beyond = monotonic_seconds() - ago - meter->read_at;
    if (meter == processors && beyond > -SHORTEST_MEAN && beyond < SHORTEST_MEAN)
        beyond = 0; /* the counters have just been read */
    for (size_t i = 0; i < meter->count; i++)
        if (!chosen || cpu_mask_has(chosen, i)) {
            sum->joules += meter->channels[i].joules + meter->channels[i].watts * beyond;
            sum->watts += meter->channels[i].watts;
        }
    sum->era += meter->era;
    return is_current(meter) && ago < LONGEST_GAP;
}

struct energy_reading meter_read(const struct cpu_mask *chosen, double ago)
{
    struct energy_reading sum = { 0 };
    if (processors && monotonic_seconds() > processors->read_at + FRESH)
        read_processors();
    bool is_known = add_up(&sum, processors, NULL, ago) && add_up(&sum, gpus, chosen, ago);
    return is_known ? sum : (struct energy_reading){ 0 };
}

struct node_energy meter_of_node(void)
{
    if (!processors && !gpus)
        return (struct node_energy){ 0 };
    struct energy_reading now = meter_read(NULL, 0);
    if (!now.era)
        return (struct node_energy){ .watts = NO_VAL32 };
    double seconds = monotonic_seconds() - (processors ?: gpus)->began_at;
    return (struct node_energy){ .joules = (uint64_t)now.joules,
                                 .watts = (uint32_t)(now.watts + 0.5),
                                 .average_watts = (uint32_t)(now.joules / MAX(seconds, 1) + 0.5),
                                 .polled = time(NULL),
                                 .daemon_started = node.started };
}
