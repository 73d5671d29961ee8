/* CoreSpecCount and CpuSpecList: the cores that the controller keeps jobs off. */
#include "common/alloc.h"
#include "common/text.h"
#include "slurmd/conf/keys.h"

#include <string.h>

static uint32_t core_count(const struct cpu_layout *layout)
{
    return layout->sockets * layout->cores;
}

/* Where a node's CPUs are its threads, naming one reserves its whole core. */
static int reserve_range(struct conf *conf, char *range, struct err *err)
{
    const struct cpu_layout *layout = &conf->layout;
    uint32_t per_core = layout->cpus > core_count(layout) ? layout->threads : 1;
    const char *from = strsep(&range, "-");
    uint64_t first, last, most = core_count(layout) * per_core - 1;
    if (!text_to_number(from, most, &first) || !text_to_number(range ?: from, most, &last) ||
        last < first)
        return err_set(err, 0, "expected CPUs from 0 to %ju, such as 0-1,4", (uintmax_t)most);
    memset(conf->reserved_cores + first / per_core, true, last / per_core - first / per_core + 1);
    return 0;
}

static int reserve_listed(struct conf *conf, const char *list, struct err *err)
{
    AUTO_FREE char *ranges = xstrdup(list);
    for (char *rest = ranges, *range; (range = strtok_r(rest, "[], \t", &rest));)
        if (reserve_range(conf, range, err) < 0)
            return -1;
    return 0;
}

/* One from each socket in turn, from the last core of the last unless `lowest_first`. */
static int reserve_count(struct conf *conf, uint32_t count, bool lowest_first, struct err *err)
{
    const struct cpu_layout *layout = &conf->layout;
    if (count >= core_count(layout))
        return err_set(err, 0, "it leaves jobs none of the %u cores", core_count(layout));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t core = i % layout->sockets * layout->cores + i / layout->sockets;
        conf->reserved_cores[lowest_first ? core : core_count(layout) - 1 - core] = true;
    }
    return 0;
}

int reserved_finish(struct load *load, struct err *err)
{
    struct conf *conf = &load->conf;
    const char *list = load->reserved_cpus;
    if (!list && !load->reserved_count)
        return 0;
    conf->reserved_cores = xcalloc(core_count(&conf->layout), sizeof(bool));
    if ((list ? reserve_listed(conf, list, err)
              : reserve_count(conf, load->reserved_count, load->reserve_lowest, err)) == 0)
        return 0;
    const char *key = list ? "CpuSpecList" : "CoreSpecCount";
    const struct setting *given = section_setting(&load->own_line, key);
    return err_wrap(err, "%s:%u: %s=%.80s", given->file, given->line, key, given->value);
}
