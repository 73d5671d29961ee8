#include "common/cpu_mask.h"

#include <ctype.h>
#include <stdlib.h>

struct cpu_mask cpu_mask_of(const char *list)
{
    struct cpu_mask mask = { 0 };
    for (char *end; isdigit((unsigned char)*list); list = end + (*end != '\0')) {
        unsigned long bit = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : bit;
        for (; bit <= last && bit < CPU_MASK_BITS; bit++)
            cpu_mask_add(&mask, bit);
    }
    return mask;
}

void cpu_mask_add(struct cpu_mask *mask, unsigned long member)
{
    if (member < CPU_MASK_BITS)
        mask->words[member / CPU_MASK_WORD_BITS] |= 1UL << member % CPU_MASK_WORD_BITS;
}

bool cpu_masks_meet(const struct cpu_mask *a, const struct cpu_mask *b)
{
    for (size_t i = 0; i < CPU_MASK_BITS / CPU_MASK_WORD_BITS; i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}
