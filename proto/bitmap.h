/* Sets of cores or devices, read in place from Slurm's hexadecimal text. */
#pragma once

#include "common/base.h"

struct bitmap {
    const char *hex; /* "0x1F", whose last digit holds bits 0-3; NULL if there is no bitmap */
    uint32_t digits; /* after the "0x" */
    uint32_t first;  /* the bit of `hex` that is bit 0 here */
    uint32_t size;
};

/* Bits past the end are clear. */
bool bitmap_test(struct bitmap bitmap, uint32_t bit);
uint32_t bitmap_count(struct bitmap bitmap);

/* A view of `size` bits from `first` on. They must lie within the bitmap. */
struct bitmap bitmap_slice(struct bitmap bitmap, uint32_t first, uint32_t size);
