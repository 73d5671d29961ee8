/*
 * Stands in for NVML and for ROCm SMI. Files in the folder $MADE_UP_GPUS say what it finds:
 *
 *   count     how many cards; their files are numbered in reverse
 *   split     if it exists, the last card has two MIG devices, numbered 100 and 101 here
 *   users     lines of "CARD PID BYTES PERCENT"
 *   errors    lines of "CARD XID GPU_INSTANCE", each reported once when it is added
 *   watts     of each card
 *   fault     "hang", "crash" or "refuse", and then "start", "use" or "clocks"
 *   locks     if it exists, there are no application clocks
 *   clocksN   written: card N's "MEMORY GRAPHICS", or "default"
 */
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    UNSUPPORTED = 3,
    NOT_FOUND = 6,
    TOO_SMALL = 7,
    TIMED_OUT = 10,
    LOST = 15,
    FIRST_PART = 100
};

typedef uintptr_t handle; /* the card's number plus one */

static FILE *open_file(const char *mode, const char *name, unsigned number)
{
    char path[4096];
    int length = snprintf(path, sizeof path, "%s/", getenv("MADE_UP_GPUS"));
    snprintf(path + length, sizeof path - length, name, number);
    return fopen(path, mode);
}

static unsigned number_in(const char *name)
{
    unsigned number = 0;
    FILE *file = open_file("r", name, 0);
    if (file && fscanf(file, "%u", &number) != 1)
        number = 1;
    if (file)
        fclose(file);
    return number;
}

static int fault_at(const char *place)
{
    char how[16] = "", where[16] = "";
    FILE *file = open_file("r", "fault", 0);
    if (!file)
        return 0;
    bool is_here = fscanf(file, "%15s %15s", how, where) == 2 && strcmp(where, place) == 0;
    fclose(file);
    while (is_here && strcmp(how, "hang") == 0)
        pause();
    if (is_here && strcmp(how, "crash") == 0)
        raise(SIGSEGV);
    return is_here ? LOST : 0;
}

static int note_clocks(unsigned card, const char *format, ...)
{
    if (fault_at("clocks"))
        return LOST;
    va_list values;
    va_start(values, format);
    FILE *file = open_file("w", "clocks%u", card);
    vfprintf(file, format, values);
    va_end(values);
    return fclose(file);
}

struct user {
    unsigned card, pid;
    unsigned long long bytes;
    unsigned percent;
};

static unsigned users_of(unsigned card, struct user *users)
{
    unsigned count = 0;
    FILE *file = open_file("r", "users", 0);
    for (struct user *next = users; file && fscanf(file, "%u %u %llu %u", &next->card, &next->pid,
                                                   &next->bytes, &next->percent) == 4;)
        next = users + (count += next->card == card);
    if (file)
        fclose(file);
    return count;
}

#define GIVE(value) return *out = (value), 0
#define PRINT(...) return snprintf(out, size, __VA_ARGS__), 0
#define IS_PART(device) ((device) > FIRST_PART)

/* clang-format off */
int nvmlInit_v2(void) { return fault_at("start"); }
const char *nvmlErrorString(int code) { return code == LOST ? "GPU is lost" : "Not Supported"; }
int nvmlDeviceGetCount_v2(unsigned *out) { GIVE(number_in("count")); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *out) { GIVE(index + 1); }
int nvmlDeviceGetName(handle device, char *out, unsigned size)
    { PRINT("NVIDIA A100-SXM4-80GB%s", IS_PART(device) ? " MIG 3g.40gb" : ""); }
int nvmlDeviceGetUUID(handle device, char *out, unsigned size)
    { PRINT("%s-%u", IS_PART(device) ? "MIG" : "GPU", (unsigned)device - 1); }
int nvmlDeviceGetMinorNumber(handle device, unsigned *out) { GIVE(number_in("count") - device); }
int nvmlDeviceGetCpuAffinity(handle device, unsigned words, unsigned long *out)
    { return memset(out, 0xff, words * sizeof *out), 0; }
int nvmlDeviceGetMemoryInfo(handle device, unsigned long long *out)
    { GIVE((IS_PART(device) ? 40ULL : 80ULL) << 30); }
int nvmlDeviceGetPciInfo_v3(handle device, char *out)
    { return sprintf(out + 36, "00000000:%02X:00.0", (unsigned)device), 0; }
int nvmlDeviceGetNvLinkState(handle device, unsigned lane, unsigned *out)
    { GIVE(device <= 2 && lane < 4); }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(handle device, unsigned lane, char *out)
    { return nvmlDeviceGetPciInfo_v3(3 - device, out); }
int nvmlDeviceGetMigMode(handle device, unsigned *out, unsigned *pending)
    { GIVE(*pending = number_in("split") && device == number_in("count")); }
int nvmlDeviceGetMaxMigDeviceCount(handle device, unsigned *out) { GIVE(7); }
int nvmlDeviceGetMigDeviceHandleByIndex(handle device, unsigned index, handle *out)
    { return *out = FIRST_PART + 1 + index / 2, index == 0 || index == 2 ? 0 : NOT_FOUND; }
int nvmlDeviceGetGpuInstanceId(handle device, unsigned *out) { GIVE(device - FIRST_PART); }
int nvmlDeviceGetComputeInstanceId(handle device, unsigned *out) { GIVE(0); }
int nvmlDeviceGetPowerUsage(handle device, unsigned *out) { GIVE(1000 * number_in("watts")); }

int nvmlDeviceGetSupportedMemoryClocks(handle device, unsigned *out, unsigned *clocks)
    { memcpy(clocks, (unsigned[]){ 1600, 800 }, 2 * sizeof *clocks); GIVE(2); }
int nvmlDeviceGetSupportedGraphicsClocks(handle device, unsigned memory, unsigned *out,
                                         unsigned *clocks)
    { memcpy(clocks, (unsigned[]){ 1400, 1200, 900, 300 }, 4 * sizeof *clocks); GIVE(4); }
int nvmlDeviceGetApplicationsClock(handle device, unsigned kind, unsigned *out)
    { return number_in("locks") ? UNSUPPORTED : (*out = kind ? 1600 : 1200, 0); }
int nvmlDeviceSetApplicationsClocks(handle device, unsigned memory, unsigned graphics)
    { return number_in("locks") ? UNSUPPORTED : note_clocks(device - 1, "%u %u", memory, graphics); }
int nvmlDeviceResetApplicationsClocks(handle device)
    { return number_in("locks") ? UNSUPPORTED : note_clocks(device - 1, "default"); }
int nvmlDeviceSetGpuLockedClocks(handle device, unsigned least, unsigned most)
    { return note_clocks(device - 1, "locked %u-%u", least, most); }
int nvmlDeviceSetMemoryLockedClocks(handle device, unsigned least, unsigned most) { return 0; }
int nvmlDeviceResetGpuLockedClocks(handle device)
    { return number_in("locks") ? note_clocks(device - 1, "default") : 0; }
int nvmlDeviceRegisterEvents(handle device, unsigned long long kinds, void *set) { return 0; }
/* clang-format on */

struct holder {
    unsigned pid;
    unsigned long long bytes;
    unsigned instances[2];
};

int nvmlDeviceGetComputeRunningProcesses_v3(handle device, unsigned *count, struct holder *holders)
{
    struct user users[64];
    unsigned room = *count;
    if (fault_at("use"))
        return LOST;
    if ((*count = users_of(device - 1, users)) > room)
        return TOO_SMALL;
    for (unsigned i = 0; i < *count; i++)
        holders[i] = (struct holder){ users[i].pid, users[i].bytes };
    return 0;
}

/* As for a process that both computes and draws. */
int nvmlDeviceGetGraphicsRunningProcesses_v3(handle device, unsigned *count, struct holder *holders)
{
    return nvmlDeviceGetComputeRunningProcesses_v3(device, count, holders);
}

struct load {
    unsigned pid;
    unsigned long long time;
    unsigned percents[4];
};

int nvmlDeviceGetProcessUtilization(handle device, struct load *loads, unsigned *count,
                                    unsigned long long since)
{
    struct user users[64];
    if (IS_PART(device) || fault_at("use"))
        return UNSUPPORTED;
    *count = users_of(device - 1, users);
    for (unsigned i = 0; i < *count; i++)
        loads[i] = (struct load){ users[i].pid, since + 1, { users[i].percent } };
    return *count ? 0 : NOT_FOUND;
}

struct event {
    handle device;
    unsigned long long kind, xid;
    unsigned gpu_instance, compute_instance;
};

int nvmlEventSetCreate(FILE **out)
{
    *out = open_file("r", "errors", 0);
    if (*out)
        fseek(*out, 0, SEEK_END);
    fclose(open_file("w", "watched", 0));
    return 0;
}

int nvmlEventSetWait_v2(FILE *errors, struct event *event, unsigned millis)
{
    unsigned card;
    *event = (struct event){ .kind = 8, .compute_instance = -1 };
    for (unsigned waited = 0; errors && waited < millis; waited += 10, usleep(10000)) {
        clearerr(errors);
        if (fscanf(errors, "%u %llu %u", &card, &event->xid, &event->gpu_instance) == 3)
            return event->device = card + 1, 0;
    }
    if (!errors)
        usleep(1000 * millis);
    return TIMED_OUT;
}

struct levels {
    bool has_deep_sleep;
    uint32_t count, current;
    uint64_t hertz[33];
};

struct amd_user {
    uint32_t pid, address_space;
    uint64_t bytes, copying;
    uint32_t percent;
};

/* clang-format off */
int rsmi_init(uint64_t flags) { return fault_at("start"); }
int rsmi_version_get(uint32_t *out) { GIVE(7); }
int rsmi_num_monitor_devices(uint32_t *out) { GIVE(number_in("count")); }
int rsmi_dev_brand_get(uint32_t card, char *out, uint32_t size) { PRINT("AMD Instinct MI300X"); }
int rsmi_dev_drm_render_minor_get(uint32_t card, uint32_t *out)
    { GIVE(127 + number_in("count") - card); }
int rsmi_dev_memory_total_get(uint32_t card, unsigned kind, uint64_t *out) { GIVE(192ULL << 30); }
int rsmi_dev_current_socket_power_get(uint32_t card, uint64_t *out)
    { GIVE(1000000ULL * number_in("watts")); }
int rsmi_dev_gpu_clk_freq_get(uint32_t card, unsigned kind, struct levels *out)
    { GIVE(((struct levels){ true, 4, 0, { 19000000, 500000000, 1200000000, 2100000000 } })); }
int rsmi_dev_gpu_clk_freq_set(uint32_t card, unsigned kind, uint64_t mask)
    { return kind ? 0 : note_clocks(card, "mask %u", (unsigned)mask); }
int rsmi_dev_perf_level_set(uint32_t card, unsigned level) { return note_clocks(card, "default"); }
/* clang-format on */

int rsmi_compute_process_info_by_device_get(uint32_t pid, uint32_t card, struct amd_user *out)
{
    struct user users[64];
    for (unsigned i = users_of(card, users); i--;)
        if (users[i].pid == pid)
            GIVE(((struct amd_user){ pid, 0, users[i].bytes, 0, users[i].percent }));
    return 10;
}

int rsmi_compute_process_info_by_pid_get(uint32_t pid, struct amd_user *out)
{
    for (unsigned card = number_in("count"); card--;)
        if (rsmi_compute_process_info_by_device_get(pid, card, out) == 0)
            return 0;
    return 10;
}
