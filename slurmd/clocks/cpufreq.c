#include "slurmd/clocks/cpufreq.h"

#include "common/alloc.h"
#include "common/file.h"

#include <ctype.h>
#include <string.h>

#define CPUFREQ "/sys/devices/system/cpu/cpu%u/cpufreq"

/* In the order in which they are written. Only the governor `userspace` takes a speed. */
enum setting {
    GOVERNOR,
    MOST,
    LEAST,
    SPEED,
    SETTING_END
};

static const char *const files[SETTING_END] = { "scaling_governor", "scaling_max_freq",
                                                "scaling_min_freq", "scaling_setspeed" };

enum {
    MAX_STEPS = 64 /* also how many stock makes up where the driver lists none */
};

/* The CPUs that share a clock. It goes by the first of them. */
struct policy {
    unsigned cpu;
    const char *folder;
    char *original[SETTING_END], *wanted[SETTING_END]; /* NULL if there is none */
};

static void policy_clear(struct policy *policy)
{
    for (enum setting each = 0; each < SETTING_END; each++) {
        free(policy->original[each]);
        free(policy->wanted[each]);
    }
}

static char *read_line(const char *path, struct err *err)
{
    char *text = file_read(AT_FDCWD, path, 64 * KIB, NULL, err);
    if (text)
        text[strcspn(text, "\n")] = '\0';
    return text;
}

static int write_line(const char *path, const char *text, struct err *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%s\n", text) < 0)
        return err_set(err, errno, "write %s to %s", text, path);
    return 0;
}

static char *read_live(unsigned cpu, const char *file, struct err *err)
{
    AUTO_FREE char *path = xasprintf(CPUFREQ "/%s", cpu, file);
    return read_line(path, err);
}

static char *note_path(const struct policy *policy, enum setting setting)
{
    return xasprintf("%scpu%u.%s", policy->folder, policy->cpu, files[setting]);
}

static size_t list_steps(const struct policy *policy, uint32_t steps[MAX_STEPS])
{
    size_t count = 0;
    AUTO_FREE char *listed =
        read_live(policy->cpu, "scaling_available_frequencies", &(struct err){ 0 });
    for (char *at = listed; at && count < MAX_STEPS && (steps[count] = strtoul(at, &at, 10));)
        count++;
    if (count)
        return count;
    uint32_t least = strtoul(policy->original[LEAST] ?: "", NULL, 10);
    uint32_t most = strtoul(policy->original[MOST] ?: "", NULL, 10);
    for (; count < MAX_STEPS - 1; count++)
        steps[count] = least + (most - least) / (MAX_STEPS - 1) * count;
    steps[count++] = most;
    return least && most >= least ? count : 0;
}

static bool has_governor(const struct policy *policy, const char *name)
{
    AUTO_FREE char *listed =
        read_live(policy->cpu, "scaling_available_governors", &(struct err){ 0 });
    return listed && strstr(listed, name);
}

/* One speed is held by the limits too, so it needs no governor for that. It does what it can. */
static int plan(struct policy *policy, struct cpu_clocks clocks, struct err *err)
{
    uint32_t steps[MAX_STEPS];
    size_t count = clocks.most ? list_steps(policy, steps) : 0;
    bool is_fixed = clocks.most && (!clocks.least || clocks.governor == GOVERNOR_USERSPACE);
    const char *governor = governor_name(is_fixed ? GOVERNOR_USERSPACE : clocks.governor);
    if (governor && has_governor(policy, governor))
        policy->wanted[GOVERNOR] = xstrdup(governor);
    if (count) {
        uint32_t most = clock_choose(clocks.most, steps, count, false);
        uint32_t least = is_fixed ? most : clock_choose(clocks.least, steps, count, false);
        policy->wanted[MOST] = xasprintf("%u", most);
        policy->wanted[LEAST] = xasprintf("%u", MIN(least, most));
        policy->wanted[SPEED] = is_fixed && policy->wanted[GOVERNOR] ? xasprintf("%u", most) : NULL;
    }
    if (clocks.most && !count)
        return err_set(err, 0, "CPU %u tells no frequencies", policy->cpu);
    if (governor && !is_fixed && !policy->wanted[GOVERNOR])
        return err_set(err, 0, "CPU %u has no governor %s", policy->cpu, governor);
    return 0;
}

static int read_originals(struct policy *policy, struct err *err)
{
    for (enum setting each = 0; each < SETTING_END; each++) {
        AUTO_FREE char *note = note_path(policy, each);
        struct err own = { 0 };
        char *value = read_line(note, &own);
        if (!value && own.code == ENOENT)
            value = read_live(policy->cpu, files[each], &own);
        if (!value && own.code != ENOENT) {
            *err = own;
            return -1;
        }
        policy->original[each] = value;
    }
    return 0;
}

/* The kernel shows a new limit a little later, and the next step would note the old one. */
static void await_limit(const char *path, const char *value)
{
    for (int tries = 0; tries < 20; tries++, usleep(1000)) {
        AUTO_FREE char *shown = read_line(path, &(struct err){ 0 });
        if (!shown || strcmp(shown, value) == 0)
            return;
    }
}

/* All are noted before any is written, since one changes how another reads. */
static int note_originals(const struct policy *policy, struct err *err)
{
    bool changes_any = policy->wanted[GOVERNOR] || policy->wanted[MOST];
    for (enum setting each = 0; each < SETTING_END; each++) {
        const char *original = policy->original[each];
        AUTO_FREE char *path = note_path(policy, each);
        if (original && (each == SPEED ? changes_any : policy->wanted[each] != NULL) &&
            file_is_missing(path) && file_replace(path, original, strlen(original), err) < 0)
            return -1;
    }
    return 0;
}

static int bring_into_line(const struct policy *policy, enum setting setting, struct err *err)
{
    AUTO_FREE char *note = note_path(policy, setting);
    AUTO_FREE char *path = xasprintf(CPUFREQ "/%s", policy->cpu, files[setting]);
    const char *value = policy->wanted[setting];
    bool stays_changed =
        value || (setting == SPEED && (policy->wanted[GOVERNOR] || policy->wanted[MOST]));
    if (!value && !stays_changed && !file_is_missing(note))
        value = policy->original[setting];
    bool is_no_speed = setting == SPEED && value && !isdigit((unsigned char)*value);
    if (value && !is_no_speed && write_line(path, value, err) < 0)
        return -1;
    if (!stays_changed && value && (setting == MOST || setting == LEAST))
        await_limit(path, value);
    if (!stays_changed)
        unlink(note);
    return 0;
}

static const struct cpufreq_wish *wish_for(const struct cpu_mask *cpus,
                                           const struct cpufreq_wish *wishes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cpu_masks_meet(&wishes[i].cpus, cpus))
            return &wishes[i];
    return NULL;
}

int cpufreq_apply(unsigned cpu, const struct cpufreq_wish *wishes, size_t count, const char *folder,
                  struct err *err)
{
    AUTO_FREE char *related = read_live(cpu, "related_cpus", &(struct err){ 0 });
    struct cpu_mask cpus = cpu_mask_of(related ?: "");
    cpu_mask_add(&cpus, cpu);
    __attribute__((cleanup(policy_clear))) struct policy policy = { 0, folder };
    while (!cpu_mask_has(&cpus, policy.cpu))
        policy.cpu++;
    if (read_originals(&policy, err) < 0)
        return -1;
    const struct cpufreq_wish *wish = wish_for(&cpus, wishes, count);
    if (!policy.original[GOVERNOR])
        return wish ? err_set(err, 0, "the kernel has no cpufreq driver for CPU %u", cpu) : 0;
    int status = wish ? plan(&policy, wish->clocks, err) : 0;
    if (note_originals(&policy, err) < 0)
        return -1;
    for (enum setting each = 0; each < SETTING_END; each++)
        status |= bring_into_line(&policy, each, err);
    return status;
}
