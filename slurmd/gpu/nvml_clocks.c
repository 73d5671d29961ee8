/* Application clocks, which drivers from CUDA 13 on are giving up; and else locked clocks. */
#include "slurmd/gpu/nvml.h"

enum {
    MAX_CLOCKS = 512
};

static bool is_lacking(int status)
{
    return status == NVML_UNSUPPORTED || status == NVML_NO_FUNCTION || status == NVML_DEPRECATED;
}

static int choose(unsigned *clock, int status, unsigned *choices, unsigned count, struct err *err)
{
    if (nvml_check(status ?: count ? NVML_OK : NVML_UNSUPPORTED, "list the clocks", err) < 0)
        return -1;
    *clock = clock_choose(*clock ?: CLOCK_HIGH, choices, MIN(count, MAX_CLOCKS), true);
    return 0;
}

/* They are set as a pair, so one that is not asked for stays as it is. */
static int choose_pair(nvml_device device, struct gpu_clocks *pair, struct err *err)
{
    unsigned choices[MAX_CLOCKS], count = MAX_CLOCKS;
    if (!pair->memory)
        (void)NVML(DeviceGetApplicationsClock, device, NVML_MEMORY_CLOCK, &pair->memory);
    if (!pair->graphics)
        (void)NVML(DeviceGetApplicationsClock, device, NVML_GRAPHICS_CLOCK, &pair->graphics);
    int status = NVML(DeviceGetSupportedMemoryClocks, device, &count, choices);
    if (choose(&pair->memory, status, choices, count, err) < 0)
        return -1;
    count = MAX_CLOCKS;
    status = NVML(DeviceGetSupportedGraphicsClocks, device, pair->memory, &count, choices);
    return choose(&pair->graphics, status, choices, count, err);
}

int nvml_set_clocks(size_t card, struct gpu_clocks *clocks, struct err *err)
{
    nvml_device device = nvml.cards[card].device;
    struct gpu_clocks pair = *clocks;
    if (device != nvml.cards[card].whole)
        return err_set(err, 0, "a MIG device has no clocks of its own");
    if (choose_pair(device, &pair, err) < 0)
        return -1;
    clocks->memory = clocks->memory ? pair.memory : 0;
    clocks->graphics = clocks->graphics ? pair.graphics : 0;
    int status = NVML(DeviceSetApplicationsClocks, device, pair.memory, pair.graphics);
    if (is_lacking(status)) {
        status = clocks->graphics
                     ? NVML(DeviceSetGpuLockedClocks, device, pair.graphics, pair.graphics)
                     : NVML_OK;
        if (status == NVML_OK && clocks->memory)
            status = NVML(DeviceSetMemoryLockedClocks, device, pair.memory, pair.memory);
    }
    return nvml_check(status, "set the clocks", err);
}

int nvml_reset_clocks(size_t card, struct err *err)
{
    nvml_device device = nvml.cards[card].device;
    if (device != nvml.cards[card].whole)
        return 0;
    /* Nothing says which kind an earlier process has set. */
    int statuses[] = { NVML(DeviceResetApplicationsClocks, device),
                       NVML(DeviceResetGpuLockedClocks, device),
                       NVML(DeviceResetMemoryLockedClocks, device) };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (!is_lacking(statuses[i]) && nvml_check(statuses[i], "put the clocks back", err) < 0)
            return -1;
    return 0;
}
