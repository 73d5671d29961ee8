/* AutoDetect=nvml: loads NVIDIA's library, and asks it for use, power and errors. */
#include "slurmd/gpu/nvml.h"

#include <dlfcn.h>
#include <limits.h>

enum {
    MAX_LOAD_SAMPLES = 2048,
    WAIT_MILLIS = 60000
};

struct nvml nvml;
static nvml_events events;

int nvml_check(int status, const char *what, struct err *err)
{
    if (status == NVML_OK)
        return 0;
    return err_set(err, 0, "NVML cannot %s: %s (%d)", what,
                   nvml.ErrorString ? nvml.ErrorString(status) : "error", status);
}

static int list(struct gpu_cards *cards, struct err *err)
{
    void *library = vendor_load((const char *[]){ "libnvidia-ml.so.1", "libnvidia-ml.so", 0 }, err);
    if (!library)
        return 0;
#define FIND(name, ...) nvml.name = dlsym(library, "nvml" #name);
    NVML_FUNCTIONS(FIND)
    FIND(ErrorString)
#undef FIND
    int status = NVML(Init_v2);
    if (nvml_check(status, "start", err) < 0)
        return status == NVML_NO_DRIVER ? 0 : -1;
    return nvml_list_cards(cards, err);
}

static void add_holders(struct gpu_reading *reading, int status, const struct nvml_process *holders,
                        unsigned count)
{
    reading->knows_memory &= status == NVML_OK;
    for (unsigned i = 0; status == NVML_OK && i < MIN(count, GPU_MAX_USERS); i++)
        if (holders[i].memory == ULLONG_MAX)
            reading->knows_memory = false;
        else
            vendor_add_user(reading,
                            (struct gpu_user){ (pid_t)holders[i].pid, 0, holders[i].memory });
}

/* Returns whether the card has clients of MPS, whose load NVML gives to their server. */
static bool read_memory(const struct nvml_card *card, struct gpu_reading *reading)
{
    struct nvml_process holders[GPU_MAX_USERS];
    unsigned count = COUNT_OF(holders);
    reading->knows_memory = true;
    int status = NVML(DeviceGetComputeRunningProcesses_v3, card->device, &count, holders);
    add_holders(reading, status, holders, count);
    count = COUNT_OF(holders);
    status = NVML(DeviceGetGraphicsRunningProcesses_v3, card->device, &count, holders);
    if (status != NVML_UNSUPPORTED && status != NVML_NO_FUNCTION) /* as on a card with no display */
        add_holders(reading, status, holders, count);
    count = COUNT_OF(holders);
    status = NVML(DeviceGetMPSComputeRunningProcesses_v3, card->device, &count, holders);
    if (status == NVML_OK)
        add_holders(reading, status, holders, count);
    return status == NVML_OK && count;
}

/* NVML has none for MIG devices. A process that did nothing is not listed. */
static void read_load(struct nvml_card *card, struct gpu_reading *reading)
{
    static struct nvml_load samples[MAX_LOAD_SAMPLES];
    unsigned count = COUNT_OF(samples);
    int status = card->device == card->whole ? NVML(DeviceGetProcessUtilization, card->device,
                                                    samples, &count, card->load_seen_us)
                                             : NVML_UNSUPPORTED;
    reading->knows_load = status == NVML_OK || status == NVML_NOT_FOUND;
    for (unsigned i = 0; status == NVML_OK && i < MIN(count, COUNT_OF(samples)); i++) {
        const struct nvml_load *sample = &samples[i];
        card->load_seen_us = MAX(card->load_seen_us, sample->time_us);
        if (sample->compute <= 100)
            vendor_add_user(reading, (struct gpu_user){ (pid_t)sample->pid, sample->compute });
    }
}

static void read_use(const struct gpu_cards *cards, UNUSED const struct gpu_request *request)
{
    for (size_t i = 0; i < cards->count; i++) {
        struct gpu_reading reading = vendor_new_reading(&cards->items[i]);
        if (!read_memory(&nvml.cards[i], &reading))
            read_load(&nvml.cards[i], &reading);
        vendor_tell_reading(&reading);
    }
}

/* The MIG devices of a card have equal parts of its power. */
static bool read_power(size_t card, double *watts)
{
    unsigned milliwatts = 0, parts = 0;
    for (size_t i = 0; i < nvml.card_count; i++)
        parts += nvml.cards[i].whole == nvml.cards[card].whole;
    int status = NVML(DeviceGetPowerUsage, nvml.cards[card].whole, &milliwatts);
    *watts = milliwatts / 1e3 / parts;
    return status == NVML_OK;
}

static bool prepare_watch(void)
{
    bool has_any = false;
    if (events || NVML(EventSetCreate, &events) != NVML_OK)
        return false;
    for (size_t i = 0; i < nvml.card_count; i++)
        if (!i || nvml.cards[i].whole != nvml.cards[i - 1].whole)
            has_any |=
                NVML(DeviceRegisterEvents, nvml.cards[i].whole, NVML_XID_EVENTS, events) == NVML_OK;
    return has_any;
}

static bool concerns(unsigned named, unsigned own)
{
    return named == UINT_MAX || own == UINT_MAX || named == own;
}

static void watch(void)
{
    for (;;) {
        struct nvml_event event = { .gpu_instance = UINT_MAX, .compute_instance = UINT_MAX };
        int status = NVML(EventSetWait_v2, events, &event, WAIT_MILLIS);
        if (status != NVML_OK) /* a lost card fails every wait at once */
            usleep(status == NVML_TIMED_OUT ? 10000 : 1000000);
        for (size_t i = 0; status == NVML_OK && i < nvml.card_count; i++) {
            const struct nvml_card *card = &nvml.cards[i];
            if (event.type == NVML_XID_EVENTS && event.device == card->whole &&
                concerns(event.gpu_instance, card->gpu_instance) &&
                concerns(event.compute_instance, card->compute_instance))
                vendor_raise_alarm(i, (uint32_t)event.xid);
        }
    }
}

const struct vendor vendor_nvml = {
    list, read_use, read_power, nvml_set_clocks, nvml_reset_clocks, prepare_watch, watch,
};
