/* AutoDetect=rsmi: AMD's library, ROCm SMI. */
#include "common/alloc.h"
#include "slurmd/gpu/vendor.h"

#include <dlfcn.h>

enum {
    RSMI_OK = 0,
    RSMI_UNSUPPORTED = 2,
    RSMI_NO_DRIVER = 8,
    RSMI_NOT_FOUND = 10,

    RSMI_GRAPHICS_CLOCK = 0,
    RSMI_MEMORY_CLOCK = 4,
    RSMI_AUTOMATIC_LEVEL = 0,
    RSMI_OWN_MEMORY = 0,
    RSMI_MAX_CLOCKS = 33,
    RSMI_LEAST_VERSION = 6, /* for clocks and use */
};

struct rsmi_version {
    uint32_t major, minor, patch;
    const char *build;
};

struct rsmi_clocks {
    bool has_deep_sleep;
    uint32_t count, current;
    uint64_t hertz[RSMI_MAX_CLOCKS];
};

struct rsmi_process {
    uint32_t pid, address_space;
    uint64_t memory, copy_us;
    uint32_t percent;
    uint32_t room[15]; /* it has grown before */
};

/* clang-format off */
#define RSMI_FUNCTIONS(X) \
    X(init, uint64_t) \
    X(status_string, unsigned, const char **) \
    X(version_get, struct rsmi_version *) \
    X(num_monitor_devices, uint32_t *) \
    X(dev_name_get, uint32_t, char *, size_t) \
    X(dev_brand_get, uint32_t, char *, uint32_t) \
    X(dev_drm_render_minor_get, uint32_t, uint32_t *) \
    X(dev_memory_total_get, uint32_t, unsigned, uint64_t *) \
    X(topo_get_numa_node_number, uint32_t, uint32_t *) \
    X(compute_process_info_by_pid_get, uint32_t, struct rsmi_process *) \
    X(compute_process_info_by_device_get, uint32_t, uint32_t, struct rsmi_process *) \
    X(dev_power_ave_get, uint32_t, uint32_t, uint64_t *) \
    X(dev_current_socket_power_get, uint32_t, uint64_t *) \
    X(dev_gpu_clk_freq_get, uint32_t, unsigned, struct rsmi_clocks *) \
    X(dev_gpu_clk_freq_set, uint32_t, unsigned, uint64_t) \
    X(dev_perf_level_set, uint32_t, unsigned)

#define RSMI_POINTER(name, ...) int (*name)(__VA_ARGS__);
/* clang-format on */

static struct {
    RSMI_FUNCTIONS(RSMI_POINTER)
    struct rsmi_version version;
    uint32_t numbers[MAX_CARDS]; /* the library's, for each card of the list */
} rsmi;

#define RSMI(name, ...) (rsmi.name ? rsmi.name(__VA_ARGS__) : RSMI_UNSUPPORTED)

static int check(int status, const char *what, struct err *err)
{
    const char *text = "error";
    if (status == RSMI_OK)
        return 0;
    (void)RSMI(status_string, status, &text);
    return err_set(err, 0, "ROCm SMI cannot %s: %s (%d)", what, text, status);
}

static int add_card(struct gpu_cards *cards, uint32_t number, uint32_t count, struct err *err)
{
    static const unsigned no_links[MAX_CARDS];
    struct gpu_card card = { 0 };
    char name[sizeof card.type] = "";
    uint32_t minor = 0, numa_node = 0;
    if (check(RSMI(dev_drm_render_minor_get, number, &minor), "name a GPU's file", err) < 0)
        return -1;
    if (RSMI(dev_brand_get, number, name, sizeof name - 1) != RSMI_OK || !*name)
        (void)RSMI(dev_name_get, number, name, sizeof name - 1);
    vendor_spell_type(&card, name);
    snprintf(card.id, sizeof card.id, "renderD%u", minor);
    snprintf(card.files, sizeof card.files, "/dev/dri/renderD%u", minor);
    vendor_write_links(&card, no_links, count, number);
    (void)RSMI(dev_memory_total_get, number, RSMI_OWN_MEMORY, &card.memory);
    if (RSMI(topo_get_numa_node_number, number, &numa_node) == RSMI_OK) {
        AUTO_FREE char *path = xasprintf("/sys/devices/system/node/node%u/cpulist", numa_node);
        vendor_read_cpus(&card, path);
    }
    rsmi.numbers[cards->count] = number;
    vendor_add_card(cards, &card);
    return 0;
}

static int list(struct gpu_cards *cards, struct err *err)
{
    void *library = vendor_load(
        (const char *[]){ "librocm_smi64.so", "librocm_smi64.so.1", "librocm_smi64.so.7", 0 }, err);
    if (!library)
        return 0;
#define FIND(name, ...) rsmi.name = dlsym(library, "rsmi_" #name);
    RSMI_FUNCTIONS(FIND)
#undef FIND
    uint32_t count = 0;
    int status = RSMI(init, 0);
    if (check(status, "start", err) < 0)
        return status == RSMI_NO_DRIVER ? 0 : -1;
    (void)RSMI(version_get, &rsmi.version);
    if (check(RSMI(num_monitor_devices, &count), "count the GPUs", err) < 0)
        return -1;
    if (count > MAX_CARDS)
        return err_set(err, 0, "ROCm SMI has more than %d GPUs", MAX_CARDS);
    for (uint32_t number = 0; number < count; number++)
        status |= add_card(cards, number, count, err);
    return status;
}

static void take_answer(struct gpu_reading *reading, pid_t pid, int status,
                        const struct rsmi_process *process)
{
    bool has_load = process->percent != UINT32_MAX;
    if (status == RSMI_OK)
        vendor_add_user(reading,
                        (struct gpu_user){ pid, has_load ? process->percent : 0, process->memory });
    reading->knows_memory &= status == RSMI_OK || status == RSMI_NOT_FOUND;
    reading->knows_load &= reading->knows_memory && has_load;
}

/* Few of a step's processes use any GPU, so only those are looked for on each. */
static void read_use(const struct gpu_cards *cards, const struct gpu_request *request)
{
    struct gpu_reading all = { .knows_memory = true, .knows_load = true };
    if (rsmi.version.major < RSMI_LEAST_VERSION)
        return;
    for (uint32_t i = 0; i < request->pid_count; i++) {
        struct rsmi_process process = { 0 };
        int status = RSMI(compute_process_info_by_pid_get, request->pids[i], &process);
        take_answer(&all, request->pids[i], status, &process);
    }
    if (!rsmi.compute_process_info_by_device_get || !all.knows_memory) {
        vendor_tell_reading(&all);
        return;
    }
    for (size_t card = 0; card < cards->count; card++) {
        struct gpu_reading reading = vendor_new_reading(&cards->items[card]);
        reading.knows_memory = reading.knows_load = true;
        for (const struct gpu_user *user = all.users; user < all.users + all.user_count; user++) {
            struct rsmi_process process = { 0 };
            int status =
                rsmi.compute_process_info_by_device_get(user->pid, rsmi.numbers[card], &process);
            take_answer(&reading, user->pid, status, &process);
        }
        vendor_tell_reading(&reading);
    }
}

/* The MI300 has only the second. */
static bool read_power(size_t card, double *watts)
{
    uint64_t microwatts = 0;
    bool is_read = RSMI(dev_power_ave_get, rsmi.numbers[card], 0, &microwatts) == RSMI_OK ||
                   RSMI(dev_current_socket_power_get, rsmi.numbers[card], &microwatts) == RSMI_OK;
    *watts = (double)microwatts / 1e6;
    return is_read;
}

static int set_clock(uint32_t number, unsigned kind, uint32_t *clock, struct err *err)
{
    struct rsmi_clocks levels = { 0 };
    uint32_t choices[RSMI_MAX_CLOCKS], level = 0;
    if (!*clock)
        return 0;
    int status = RSMI(dev_gpu_clk_freq_get, number, kind, &levels);
    /* A level of deep sleep comes first, and is neither a choice nor counted in the mask. */
    const uint64_t *hertz = levels.hertz + levels.has_deep_sleep;
    uint32_t count = MAX(MIN(levels.count, RSMI_MAX_CLOCKS), 1) - levels.has_deep_sleep;
    if (check(status ?: levels.count && count ? 0 : RSMI_UNSUPPORTED, "list the clocks", err) < 0)
        return -1;
    for (uint32_t i = 0; i < count; i++)
        choices[i] = hertz[i] / 1000000;
    *clock = clock_choose(*clock, choices, count, true);
    while (hertz[level] / 1000000 != *clock)
        level++;
    return check(RSMI(dev_gpu_clk_freq_set, number, kind, UINT64_C(1) << level), "set a clock",
                 err);
}

static int set_clocks(size_t card, struct gpu_clocks *clocks, struct err *err)
{
    if (rsmi.version.major < RSMI_LEAST_VERSION)
        return err_set(err, 0, "that needs version %d of ROCm SMI", RSMI_LEAST_VERSION);
    return set_clock(rsmi.numbers[card], RSMI_MEMORY_CLOCK, &clocks->memory, err)
               ?: set_clock(rsmi.numbers[card], RSMI_GRAPHICS_CLOCK, &clocks->graphics, err);
}

static int reset_clocks(size_t card, struct err *err)
{
    int status = RSMI(dev_perf_level_set, rsmi.numbers[card], RSMI_AUTOMATIC_LEVEL);
    return status == RSMI_UNSUPPORTED ? 0 : check(status, "put the clocks back", err);
}

const struct vendor vendor_rsmi = { list, read_use, read_power, set_clocks, reset_clocks };
