/* A set of CPUs, memory nodes or GPUs, laid out as the kernel takes it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum {
    CPU_MASK_BITS = 8192,
    CPU_MASK_WORD_BITS = sizeof(long) * CHAR_BIT
};

struct cpu_mask {
    unsigned long words[CPU_MASK_BITS / CPU_MASK_WORD_BITS];
};

/* From "0-3,8". */
struct cpu_mask cpu_mask_of(const char *list);

static inline bool cpu_mask_has(const struct cpu_mask *mask, unsigned member)
{
    return member < CPU_MASK_BITS &&
           mask->words[member / CPU_MASK_WORD_BITS] >> member % CPU_MASK_WORD_BITS & 1;
}

void cpu_mask_add(struct cpu_mask *mask, unsigned long member);
bool cpu_masks_meet(const struct cpu_mask *a, const struct cpu_mask *b);

static inline bool cpu_mask_is_empty(const struct cpu_mask *mask)
{
    return !cpu_masks_meet(mask, mask);
}
