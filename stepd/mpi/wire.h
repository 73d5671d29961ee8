/* The numbers and strings of messages between MPI servers, in Slurm's encoding. */
#pragma once

#include "proto/buf.h"

/* A buffer that would pass its limit is left as it is, so callers bound what they put. */
void put_u16(struct buf *out, uint16_t number);
void put_u32(struct buf *out, uint32_t number);
void put_string(struct buf *out, const char *text); /* may be NULL */

/* A message that is cut short or malformed yields zeroes and NULLs, and sets `broken`. */
struct reading {
    struct bytes left;
    bool broken;
};

uint16_t get_u16(struct reading *in);
uint32_t get_u32(struct reading *in);
/* Points into the message. NULL also for Slurm's null string. */
const char *get_string(struct reading *in);
