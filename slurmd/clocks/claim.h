/*
 * A step's *claim* is the frequencies that it wants, and where. Each CPU and GPU follows the newest
 * claim in force that names it, and is put back when there is none. Claims, and what is to be put
 * back, are files in the run folder, so that a new daemon carries on.
 */
#pragma once

#include "cgroup/step_id.h"
#include "common/cpu_mask.h"
#include "slurmd/conf/clock_wish.h"

/* As its file has it. A mask is empty where nothing is wanted. */
struct clock_claim {
    char format[16];
    int64_t made_us;
    struct cpu_clocks cpu;
    uint32_t graphics, memory;
    uint8_t is_verbose;
    uint8_t user_asks_cpus, user_asks_gpus; /* and so is told if it cannot be done */
    uint8_t unused;
    struct cpu_mask cpus, gpus; /* by Linux's numbers, and the node's */
};

struct claim {
    struct step_id id;
    struct clock_claim wish;
    bool is_in_force;
    char cpu_trouble[256], gpu_trouble[256];
    struct gpu_clocks granted;
    struct claim *prev, *next;
};

/* The newest first. */
extern struct claim *claims;

/* The caller frees it. */
char *clocks_path(const char *name);
/* Some claims may now be met. */
void clocks_note_progress(void);

/* cpus.c */
void cpus_reconsider(const struct cpu_mask *cpus);
bool cpus_are_settled(const struct cpu_mask *cpus);

/* gpus.c */
void gpus_reconsider(const struct cpu_mask *numbers);
bool gpus_are_settled(const struct cpu_mask *numbers);
/* `name` is of a file in the folder, which may or may not be a GPU's. */
void gpus_recover(const char *name);
