/* What the GPU process needs of each way to find GPUs. A card is its position in the list. */
#pragma once

#include "common/text.h"
#include "slurmd/gpu/link.h"

struct vendor {
    /* Fails if the library is there and does not work. It fills `err` also if it is not there. */
    int (*list)(struct gpu_cards *cards, struct err *err);

    /* These are NULL where there is no library. */
    void (*read_use)(const struct gpu_cards *cards, const struct gpu_request *request);
    bool (*read_power)(size_t card, double *watts);
    /* Replaces the wish with what was set. */
    int (*set_clocks)(size_t card, struct gpu_clocks *clocks, struct err *err);
    int (*reset_clocks)(size_t card, struct err *err);

    /* Optional. The second has a thread to itself. */
    bool (*prepare_watch)(void);
    void (*watch)(void);
};

extern const struct vendor vendor_nvml, vendor_nvidia, vendor_rsmi;

/* process.c */
void vendor_tell_reading(const struct gpu_reading *reading);
void vendor_raise_alarm(size_t card, uint32_t xid);

/* vendor.c */
/* The first of `names`, which ends with NULL, that can be loaded. */
void *vendor_load(const char *const *names, struct err *err);
/* Slurm's spelling of a card's name: in lower case, with _ for a space. */
void vendor_spell_type(struct gpu_card *card, const char *name);
/* `strengths` has one for each of the library's cards, of which this is `own`. */
void vendor_write_links(struct gpu_card *card, const unsigned *strengths, size_t count, size_t own);
/* From a file of the kernel's that has a list of CPUs. */
void vendor_read_cpus(struct gpu_card *card, const char *path);
void vendor_add_card(struct gpu_cards *cards, const struct gpu_card *card);
struct gpu_reading vendor_new_reading(const struct gpu_card *card);
/* Keeps the larger of each figure, since a library may list a process twice. */
void vendor_add_user(struct gpu_reading *reading, struct gpu_user user);
