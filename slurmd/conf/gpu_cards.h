/* The GPUs that AutoDetect finds. slurmd/gpu/ does the finding. */
#pragma once

#include "common/base.h"
#include "common/cpu_mask.h"
#include "stepd/shared/record.h"

/* In the order in which `full` tries them. */
enum gpu_method {
    DETECT_NOTHING,
    DETECT_NVML,
    DETECT_NVIDIA,
    DETECT_RSMI,
    DETECT_FULL,
};

enum {
    MAX_CARDS = 128
};

/* A whole GPU, or a MIG device. */
struct gpu_card {
    char id[GPU_ID_SIZE]; /* NVIDIA's UUID, or else its file's name */
    char type[96];        /* "nvidia_h100_80gb_hbm3" */
    char files[128];      /* with commas between them */
    char links[4 * MAX_CARDS];
    struct cpu_mask near_cpus; /* in Linux's numbers; empty if that is not known */
    uint64_t memory;           /* bytes; 0 if it is not known */
    bool is_mig;
};

struct gpu_cards {
    enum gpu_method method; /* that found them */
    struct gpu_card *items;
    size_t count;
    bool has_failed; /* the library hung, crashed or refused; one that is absent has not failed */
    bool has_lost_some; /* that were there before, so the numbers of the rest may have moved */
    char trouble[256];  /* that, or why there are none; else empty */
};

static inline const char *gpu_method_name(enum gpu_method method)
{
    static const char *const names[] = { "off", "nvml", "nvidia", "rsmi", "full" };
    return names[method];
}

/* Set by each program that is to find any. It may take seconds. The caller frees the items. */
extern struct gpu_cards (*gpu_finder)(enum gpu_method method, const char *node);

/* As Gres= has them: "gpu:nvidia_h100:2,gpu:nvidia_l4:1". The caller frees it. */
char *gpu_cards_describe(const struct gpu_cards *cards);
