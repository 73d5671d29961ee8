#include "slurmd/energy/rapl.h"

#include "common/alloc.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>

enum {
    UNIT_REGISTER = 0x606,
    PACKAGE_REGISTER = 0x611,
    MEMORY_REGISTER = 0x619,
    FIXED_MEMORY_UNIT = 16, /* as a power of one half */
};

/* The servers from Haswell to Ice Lake, and the Xeon Phi. */
static bool has_fixed_memory_unit(unsigned long model)
{
    static const uint8_t models[] = { 63, 79, 85, 87, 106, 108, 133 };
    return model <= UINT8_MAX && memchr(models, (int)model, sizeof models);
}

static int find_packages(struct rapl *rapl, struct err *err)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return err_set(err, errno, "open /proc/cpuinfo");
    AUTO_FREE char *line = NULL;
    bool seen[RAPL_MAX_PACKAGES] = { 0 }, is_core_family = false;
    uint32_t cpu = 0;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        unsigned long number = strtoul(strchr(line, ':') ? strchr(line, ':') + 1 : "", NULL, 10);
        if (text_starts_with(line, "processor\t")) {
            cpu = number;
        } else if (text_starts_with(line, "cpu family\t")) {
            is_core_family = number == 6;
        } else if (text_starts_with(line, "model\t")) {
            rapl->has_fixed_memory_unit = is_core_family && has_fixed_memory_unit(number);
        } else if (text_starts_with(line, "physical id\t") && number < RAPL_MAX_PACKAGES &&
                   !seen[number]) {
            seen[number] = true;
            rapl->cpus[rapl->package_count++] = cpu;
        }
    }
    return rapl->package_count ? 0 : err_set(err, 0, "/proc/cpuinfo names no package");
}

static bool read_register(int fd, off_t number, uint64_t *value)
{
    return pread(fd, value, sizeof *value, number) == sizeof *value;
}

static struct rapl_counter counter_of(uint64_t value, unsigned unit)
{
    return (struct rapl_counter){ (uint32_t)value, 1.0 / (double)(UINT64_C(1) << unit) };
}

ssize_t rapl_read(struct rapl *rapl, struct rapl_counter counters[RAPL_MAX_COUNTERS],
                  struct err *err)
{
    ssize_t count = 0;
    if (!rapl->package_count && find_packages(rapl, err) < 0)
        return -1;
    for (size_t i = 0; i < rapl->package_count; i++) {
        AUTO_FREE char *path = xasprintf("/dev/cpu/%u/msr", rapl->cpus[i]);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        uint64_t units, value;
        if (fd < 0)
            return err_set(err, errno, "open %s, which needs the module msr", path);
        if (!read_register(fd, UNIT_REGISTER, &units) || !units ||
            !read_register(fd, PACKAGE_REGISTER, &value))
            return err_set(err, 0, "%s has no RAPL counters", path);
        unsigned unit = units >> 8 & 0x1f;
        counters[count++] = counter_of(value, unit);
        if (read_register(fd, MEMORY_REGISTER, &value))
            counters[count++] =
                counter_of(value, rapl->has_fixed_memory_unit ? FIXED_MEMORY_UNIT : unit);
    }
    return count;
}
