/* Sets of cores or devices, read in place from Slurm's hexadecimal text. */
#include "proto/bitmap.h"

#include <ctype.h>

bool bitmap_test(struct bitmap bitmap, uint32_t bit)
{
    if (bit >= bitmap.size)
        return false;
    bit += bitmap.first;
    int digit = tolower((unsigned char)bitmap.hex[2 + (bitmap.digits - 1 - bit / 4)]);
    return (isdigit(digit) ? digit - '0' : digit - 'a' + 10) >> (bit % 4) & 1;
}

uint32_t bitmap_count(struct bitmap bitmap)
{
    uint32_t count = 0;
    for (uint32_t bit = 0; bit < bitmap.size; bit++)
        count += bitmap_test(bitmap, bit);
    return count;
}

struct bitmap bitmap_slice(struct bitmap bitmap, uint32_t first, uint32_t size)
{
    bitmap.first += first;
    bitmap.size = size;
    return bitmap;
}
