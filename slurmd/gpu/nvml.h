/* As much of NVML's binary interface as drover uses. Every function returns a status. */
#pragma once

#include "slurmd/gpu/vendor.h"

typedef struct nvml_device *nvml_device;
typedef struct nvml_events *nvml_events;

enum {
    NVML_OK = 0,
    NVML_UNSUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_TOO_SMALL = 7,
    NVML_NO_DRIVER = 9,
    NVML_TIMED_OUT = 10,
    NVML_NO_FUNCTION = 13,
    NVML_DEPRECATED = 26,

    NVML_GRAPHICS_CLOCK = 0,
    NVML_MEMORY_CLOCK = 2,
    NVML_XID_EVENTS = 8,
    NVML_LINKS = 18,
    NVML_TEXT_SIZE = 96,
};

struct nvml_pci {
    char short_address[16];
    unsigned domain, bus, device, model, subsystem;
    char address[32];
};

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_slices {
    unsigned engines[6], of_gpu, of_compute;
    unsigned long long memory_mib;
};

struct nvml_process {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
};

struct nvml_load {
    unsigned pid;
    unsigned long long time_us;
    unsigned compute, memory, encoder, decoder;
};

struct nvml_event {
    nvml_device device;
    unsigned long long type, xid;
    unsigned gpu_instance, compute_instance;
};

/* clang-format off */
#define NVML_FUNCTIONS(X) \
    X(Init_v2, void) \
    X(DeviceGetCount_v2, unsigned *) \
    X(DeviceGetHandleByIndex_v2, unsigned, nvml_device *) \
    X(DeviceGetName, nvml_device, char *, unsigned) \
    X(DeviceGetUUID, nvml_device, char *, unsigned) \
    X(DeviceGetMinorNumber, nvml_device, unsigned *) \
    X(DeviceGetCpuAffinity, nvml_device, unsigned, unsigned long *) \
    X(DeviceGetMemoryInfo, nvml_device, struct nvml_memory *) \
    X(DeviceGetPciInfo_v3, nvml_device, struct nvml_pci *) \
    X(DeviceGetNvLinkState, nvml_device, unsigned, unsigned *) \
    X(DeviceGetNvLinkRemotePciInfo_v2, nvml_device, unsigned, struct nvml_pci *) \
    X(DeviceGetMigMode, nvml_device, unsigned *, unsigned *) \
    X(DeviceGetMaxMigDeviceCount, nvml_device, unsigned *) \
    X(DeviceGetMigDeviceHandleByIndex, nvml_device, unsigned, nvml_device *) \
    X(DeviceGetGpuInstanceId, nvml_device, unsigned *) \
    X(DeviceGetComputeInstanceId, nvml_device, unsigned *) \
    X(DeviceGetAttributes_v2, nvml_device, struct nvml_slices *) \
    X(DeviceGetComputeRunningProcesses_v3, nvml_device, unsigned *, struct nvml_process *) \
    X(DeviceGetMPSComputeRunningProcesses_v3, nvml_device, unsigned *, struct nvml_process *) \
    X(DeviceGetGraphicsRunningProcesses_v3, nvml_device, unsigned *, struct nvml_process *) \
    X(DeviceGetProcessUtilization, nvml_device, struct nvml_load *, unsigned *, \
      unsigned long long) \
    X(DeviceGetPowerUsage, nvml_device, unsigned *) \
    X(DeviceGetSupportedMemoryClocks, nvml_device, unsigned *, unsigned *) \
    X(DeviceGetSupportedGraphicsClocks, nvml_device, unsigned, unsigned *, unsigned *) \
    X(DeviceGetApplicationsClock, nvml_device, unsigned, unsigned *) \
    X(DeviceSetApplicationsClocks, nvml_device, unsigned, unsigned) \
    X(DeviceResetApplicationsClocks, nvml_device) \
    X(DeviceSetGpuLockedClocks, nvml_device, unsigned, unsigned) \
    X(DeviceResetGpuLockedClocks, nvml_device) \
    X(DeviceSetMemoryLockedClocks, nvml_device, unsigned, unsigned) \
    X(DeviceResetMemoryLockedClocks, nvml_device) \
    X(EventSetCreate, nvml_events *) \
    X(DeviceRegisterEvents, nvml_device, unsigned long long, nvml_events) \
    X(EventSetWait_v2, nvml_events, struct nvml_event *, unsigned)

#define NVML_POINTER(name, ...) int (*name)(__VA_ARGS__);
/* clang-format on */

/* One of the list's cards. */
struct nvml_card {
    nvml_device device, whole; /* they differ for a MIG device */
    unsigned gpu_instance, compute_instance;
    unsigned long long load_seen_us;
};

extern struct nvml {
    NVML_FUNCTIONS(NVML_POINTER)
    const char *(*ErrorString)(int);
    struct nvml_card *cards;
    size_t card_count;
} nvml;

/* An older driver lacks some functions. */
#define NVML(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_NO_FUNCTION)

/* nvml.c. Returns 0 for NVML_OK. */
int nvml_check(int status, const char *what, struct err *err);

/* nvml_cards.c */
int nvml_list_cards(struct gpu_cards *cards, struct err *err);

/* nvml_clocks.c */
int nvml_set_clocks(size_t card, struct gpu_clocks *clocks, struct err *err);
int nvml_reset_clocks(size_t card, struct err *err);
